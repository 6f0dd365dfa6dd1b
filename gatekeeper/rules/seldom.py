"""How often to speak of a trouble that goes on, so that an outage is no flood."""


def worth_saying(count: int, before: int | None = None) -> bool:
    """True the 1st, 2nd, 4th, 8th... time. Give `before` if the count can leap past one."""
    return count.bit_length() != (count - 1 if before is None else before).bit_length()
