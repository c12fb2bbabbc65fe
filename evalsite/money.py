"""An amount of dollars, as pages and commands write it."""


def money(dollars: float | None, unknown: str = "unknown") -> str:
    """Never $0 unless it is exactly that."""
    if dollars is None:
        return unknown
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"
