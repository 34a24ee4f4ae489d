"""Numbers as a paper sets them: 0.0271, 16,000 or 2.71×10⁻⁵, with a true minus sign."""

import math
import re

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_PLAIN_EXPONENTS = range(-3, 6)


def is_plain(value: float) -> bool:
    """Whether a number reads well without a power of ten."""
    return not value or _exponent(value) in _PLAIN_EXPONENTS


def number(value: float, digits: int = 3, power: bool = False) -> str:
    """Write a number without trailing zeros. `power` asks for a power of ten at any size."""
    if not value or not math.isfinite(value):
        return f"{value + 0:g}".replace("-", "−").replace("inf", "∞")
    exponent = _exponent(value, digits)
    if exponent in _PLAIN_EXPONENTS and not power:
        text = f"{value:,.{max(0, digits - 1 - exponent)}f}"
        return (text.rstrip("0").rstrip(".") if "." in text else text).replace("-", "−")
    mantissa = number(value / 10.0**exponent, digits)
    return re.sub(r"^(−?)1×", r"\1", f"{mantissa}×{_power(exponent)}")


def with_spread(mean: float, deviation: float) -> str:
    """Write mean ± deviation to three digits, or to as many as five if the deviation needs them."""
    if not deviation > 1e-9 * abs(mean):  # one seed, or equal values
        return number(mean)
    exponent = _exponent(max(abs(mean), deviation))
    if exponent not in _PLAIN_EXPONENTS:
        return (
            f"({with_spread(mean / 10.0**exponent, deviation / 10.0**exponent)})×{_power(exponent)}"
        )
    decimals = max(0, 2 - exponent, min(4 - exponent, -_exponent(deviation, 1)))
    return f"{mean:z,.{decimals}f} ± {deviation:,.{decimals}f}".replace("-", "−")


def measurement(measured: float | None, low: float | None, high: float | None) -> str:
    if measured is None or low is None or high is None or math.isnan(measured):
        return "no value"
    return f"{number(measured)} ({number(low)} to {number(high)})"


def typeset(text: str) -> str:
    """A rule such as `-2 ± 0.25` or `≤ 1e-05`, with its numbers set."""
    return re.sub(r"-?[\d.]+(e[-+]\d+)?", lambda found: number(float(found[0]), 6), text)


def _exponent(value: float, digits: int = 3) -> int:
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def _power(exponent: int) -> str:
    return f"10{str(exponent).translate(SUPERSCRIPTS)}"
