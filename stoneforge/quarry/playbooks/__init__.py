"""Playbooks: templates for workflows, in YAML files or in the store. Reading one runs nothing."""
