"""As much of GitHub's API as the real `gh` asks of us, on loopback, over a bare repository."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.repos import git

HOST = "github.localhost"  # The one host to which gh speaks plain HTTP.


class GitHub(ThreadingHTTPServer):
    def __init__(self, bare):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bare, self.pulls, self.line_comments = bare, [], []
        self.is_down = False
        self.environment = {
            "GH_HOST": HOST,
            "GH_REPO": f"{HOST}/team/project",
            "GH_TOKEN": "dummy",
            "GH_TELEMETRY": "false",
            "HTTP_PROXY": f"http://127.0.0.1:{self.server_port}",
        }

    def comment(self, body, association, path=None, line=None):
        id = len(self.line_comments) + len(self.pulls[-1]["comments"]["nodes"]) + 1
        author = {"login": association.lower()}
        if path:
            place = {"path": path, "line": line, "author_association": association}
            self.line_comments.append({"id": id, "body": body, "user": author, **place})
            self.pulls[-1]["reviews"]["nodes"].append({"id": f"PRR_{id}", "state": "COMMENTED"})
        else:
            said = {"id": f"IC_{id}", "body": body, "authorAssociation": association}
            self.pulls[-1]["comments"]["nodes"].append({**said, "author": author})

    def check(self, name, conclusion):
        pull = self.pulls[-1]
        runs = pull["checks"].setdefault(self._head(pull), [])
        run = {"__typename": "CheckRun", "startedAt": f"203{len(runs)}-01-01T00:00:00Z"}
        runs.insert(0, {**run, "name": name, "conclusion": conclusion})

    def merge(self, rebase=False):
        """The squash button, or the rebase button on a branch that is up to date."""
        pull = self.pulls[-1]
        base, head = pull["baseRefName"], self._head(pull)
        tree = git(self.bare, "merge-tree", "--write-tree", base, head)
        commit = git(self.bare, "commit-tree", tree, "-p", base, "-m", pull["title"])
        commit = head if rebase else commit
        git(self.bare, "update-ref", f"refs/heads/{base}", commit)
        pull.update(state="MERGED", mergeCommit={"oid": commit}, headRefOid=head)
        git(self.bare, "branch", "-D", pull["headRefName"])
        return commit

    def _head(self, pull):
        return pull.get("headRefOid") or git(self.bare, "rev-parse", pull["headRefName"])

    def _shown(self, pull):
        head = self._head(pull)
        rollup = {"contexts": {"nodes": pull["checks"].get(head, [])}}
        commits = {"nodes": [{"commit": {"statusCheckRollup": rollup}}]}
        return {**pull, "headRefOid": head, "statusCheckRollup": commits}

    def graphql(self, query, variables):
        if "createPullRequest" in query:
            number = len(self.pulls) + 1
            made = {"id": f"PR_{number}", "url": f"http://{HOST}/team/project/pull/{number}"}
            empty = {"comments": {"nodes": []}, "reviews": {"nodes": []}, "checks": {}}
            self.pulls.append({**variables["input"], **made, **empty})
            self.pulls[-1].update(number=number, state="OPEN")
            return {"createPullRequest": {"pullRequest": made}}
        if "pullRequests(" in query:
            wanted = ("OPEN", variables["headRefName"])
            found = [pull for pull in self.pulls if (pull["state"], pull["headRefName"]) == wanted]
            return {"repository": {"pullRequests": {"nodes": found}}}
        if "pullRequest(" in query:
            return {
                "repository": {"pullRequest": self._shown(self.pulls[variables["pr_number"] - 1])}
            }
        if "RepositoryInfo" in query:
            names = {"id": "R_1", "name": "project", "owner": {"login": "team"}}
            rights = {"viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}}
            return {"repository": {**names, **rights}}
        return {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.is_down:
            return self.send_error(502)
        self._reply({"data": self.server.graphql(asked["query"], asked.get("variables"))})

    def do_GET(self):
        assert urlsplit(self.path).path.startswith("/repos/team/project/pulls/"), self.path
        self._reply(self.server.line_comments)

    def _reply(self, value):
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
