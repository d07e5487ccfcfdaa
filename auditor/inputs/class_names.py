"""What the names of classes give away: a stand-in for no label, or one name spelled twice."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import combinations

PLACEHOLDER = re.compile(
    r"notsure|unsure|dontknow|cant(tell|decide)|skip(ped)?|un(label+ed|sorted|assigned|decided)"
    r"|nolabel|todo|tbd|to(label|sort|review|check|delete)|delete(me)?|discard(ed)?|ignored?"
    r"|newfolder\d*|untitled(folder)?\d*|undefined|null|\?+"
)
LEAST_LETTERS, MOST_COMPARED = 5, 400


def _bare(name: str) -> str:
    return re.sub(r"[\s_\-'.()]", "", name).casefold()


def placeholders(classes: Sequence[str]) -> list[int]:
    """None if fewer than two classes would be left: then such a name is what is to be learned."""
    found = [k for k, name in enumerate(classes) if PLACEHOLDER.fullmatch(_bare(name))]
    return found if len(classes) - len(found) >= 2 else []


def same_words(classes: Sequence[str]) -> list[tuple[int, int]]:
    """Names that differ only in case, spacing or a plural. In "A" and "a" the case is the class."""
    by_word = defaultdict(list)
    for k, name in enumerate(classes):
        if len(re.findall(r"[^\W\d_]", name)) > 2:
            by_word[_bare(name).removesuffix("s"), *re.findall(r"\d+", name)].append(k)
    return [pair for members in by_word.values() for pair in combinations(members, 2)]


def near_words(classes: Sequence[str]) -> list[tuple[int, int]]:
    """Names that are a typing slip apart, as real words also are: "horse" and "house"."""
    words = [(k, _bare(name)) for k, name in enumerate(classes[:MOST_COMPARED])]
    return [
        (a, b)
        for (a, first), (b, second) in combinations(words, 2)
        if min(len(first), len(second)) >= LEAST_LETTERS and abs(len(first) - len(second)) <= 1
        if first[0] == second[0] and re.findall(r"\d+", first) == re.findall(r"\d+", second)
        if max(len(first), len(second)) - _shared(first, second) == 1
    ]


def _shared(first: str, second: str) -> int:
    return sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
