"""A worktree and a branch for each job. Nothing is removed before it is saved under a ref."""
