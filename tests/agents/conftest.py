from tests.agents.harness import model  # noqa: F401
