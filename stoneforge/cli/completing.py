"""Shell completion of a parameter's value."""

from click.shell_completion import CompletionItem

from stoneforge.quarry.shapes import Shape, choices_of


def complete_value(label: str, shape: Shape, incomplete: str) -> list[CompletionItem]:
    words = map(str, choices_of(shape))
    return [CompletionItem(word) for word in words if word.startswith(incomplete)]
