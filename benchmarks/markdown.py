"""Print Markdown tables row by row."""


def print_row(*fields: object) -> None:
    print(f"| {' | '.join(map(str, fields))} |", flush=True)


def print_header(*column_names: str) -> None:
    print()
    print_row(*column_names)
    print_row(*["---"] * len(column_names))
