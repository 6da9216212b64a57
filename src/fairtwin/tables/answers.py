"""Labels that say only that a person's group was not told."""

import re

_TELLING = (
    r"(?:say|said|stated?|answer(?:ed)?|respon(?:d|ded|se)|repl(?:y|ied)|tell|told|share[d]?|given?|suppl(?:y|ied)"
    r"|disclos(?:ed?|ure)|provided?|report(?:ed)?|specif(?:y|ied)|declared?|identif(?:y|ied)|indicated?|select(?:ed)?"
    r"|record(?:ed)?|collected|captured|obtain(?:ed|able)?|determined?|ascertained|asked|entered"
    r"|know[n]?|available|applicable|data|information|info)"
)
_LINKS = r"(?:(?:to|be|been|yet|self|wish\w*|want\w*|like|care|willing|able|choose) )*"
_UNTOLD = rf"(?:(?:not|no|non|never|cannot|unable|\w+n't|dont) {_LINKS}|un|non)(?:{_TELLING} )*{_TELLING}"
_WITHHELD = rf"(?:declin\w+|refus\w+|withh[eo]ld|missing|blank|opt(?:ed)? out)(?: {_LINKS}{_TELLING})*"
# The phrase must end there, or go on to say by whom or of what. "No known disability" is an answer.
_NO_ANSWER = re.compile(rf"\b(?:{_UNTOLD}|{_WITHHELD})(?:$| (?:by|in|on|at|for|my|their|this|or|and|/)(?: |$))")
# German, Dutch, French, Spanish, Portuguese and Italian. These phrases must be the whole clause.
_ABROAD = re.compile(
    r"(?:keine|ohne|nicht|geen|niet|non|sans|pas de|no|sin|não|sem|nessuna)"
    r" (?:angaben?|angegeben|antwort|bekannt|antwoord|opgave|opgegeven|bekend|ingevuld|réponse|renseignée?|précisée?"
    r"|communiquée?|contesta|consta|respuesta|datos?|resposta|declaração|risposta|dichiarat[oa]"
    r"|(?:inform|declar|e?specific|indic)a[dt][oa])"
    r"|unbekannt|onbekend|inconnue?|descon(?:o|he)cid[oa]|sconosciut[oa]|ignorad[oa]"
    r"|(?:je )?(?:préfère ne pas|ne souhaite pas|prefiero no|prefiro não|preferisco non) \w+"
)
_SIGNS = ("?", "n/a", "n.a", "nan", "null", "unk", "k.a", "k. a", "ns/nc")


def is_no_answer(key: str) -> bool:
    """Whether a label, in lower case, denies a word of telling, or says that it was withheld.

    Only its first clause counts, since what follows a group's name qualifies that group.

    >>> [is_no_answer(label) for label in ("race not available", "not hispanic or latino", "asian - not specified")]
    [True, False, False]
    """
    without_code = re.sub(r"^\W*(?:-?\d+|[a-z])\s*[-.:=)]\s+|^[(\[]", "", key)
    clause = re.split(r" [-\u2013] |[,;(]", without_code)[0]
    words = " ".join(re.findall(r"(?:[^\W_]|')+|/", clause))
    return key in _SIGNS or bool(_NO_ANSWER.search(words) or _ABROAD.fullmatch(words))
