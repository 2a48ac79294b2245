"""`sf demo`: a sample project and a scripted agent. All else that it runs is the real product."""
