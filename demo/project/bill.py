def split(cents: int, guests: int) -> list[int]:
    """What each guest pays."""
    return [cents // guests] * guests
