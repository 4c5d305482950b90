"""Sharing tokens among claimants of equal rank."""

from collections.abc import Sequence


def fair_shares(total: int, demands: Sequence[int]) -> list[int]:
    """Equal shares of `total`. What a smaller demand leaves of its share goes to the larger ones."""
    shares, total = [0] * len(demands), max(total, 0)
    for served, index in enumerate(sorted(range(len(demands)), key=demands.__getitem__)):
        shares[index] = min(demands[index], total // (len(demands) - served))
        total -= shares[index]
    return shares
