"""Names that differ only in a number, such as u_1, u_10 and u_2, or x=0.5 and x=1."""

import re
from collections import defaultdict
from collections.abc import Sequence

# A hyphen after a letter or a digit joins, and is no minus sign.
_NUMBER = re.compile(r"(?:(?<![^\W_]|-)-)?(?:\d+(?:[.,]\d*)?|(?<!\w)\.\d+)(?:e[-+]?\d+)?", re.I)


def numbered(names: Sequence[str]) -> tuple[str, dict[int, float]]:
    """The commonest form, with # for its number, and the number of each name of that form.

    The names go by their places, and come in the order of their numbers. Where further numbers
    change along with it, as in u_3_t=0.25, the form has * for those.
    """
    forms: dict[str, dict[int, float]] = defaultdict(dict)
    for place, name in enumerate(name.strip().lower() for name in names):
        for found in reversed(list(_NUMBER.finditer(name))):
            form = f"{name[: found.start()]}#{name[found.end() :]}"
            number = float(found[0].replace(",", "."))
            forms[form][place] = number
            forms[_NUMBER.sub("*", form)][place] = number
    form = max(forms, key=lambda form: len(set(forms[form].values())), default="")
    numbers = forms[form]
    if form == "t-#" and list(numbers.values()) == sorted(numbers.values(), reverse=True):
        numbers = {place: -lag for place, lag in numbers.items()}  # t-2, t-1, t-0
    return form, dict(sorted(numbers.items(), key=lambda item: item[1]))
