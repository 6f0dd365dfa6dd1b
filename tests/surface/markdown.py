def table(headings, rows):
    yield _row(headings)
    yield "|---" * len(headings) + "|"
    yield from map(_row, rows)
    yield ""


def code(words):
    return ", ".join(f"`{word}`" for word in words)


def first_paragraph(text):
    return " ".join((text or "").strip().split("\n\n")[0].split())


def _row(cells):
    return (
        "|" + "|".join(f" {cell} ".replace("|", "\\|").replace("  ", " ") for cell in cells) + "|"
    )
