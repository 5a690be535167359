"""The names in a fleet's filters: GPUs however they are spelt, and codes of countries."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache

from provingfleet.api.fleet_spec import OfferFilters
from provingfleet.api.text import one_line

# As vast.ai spells them. A GPU that is missing here is searched for as it was typed.
_GPUS = """
    RTX 2060, RTX 2070, RTX 2070S, RTX 2080S, RTX 2080 Ti, RTX 3050, RTX 3060, RTX 3060 Ti,
    RTX 3070, RTX 3070 Ti, RTX 3080, RTX 3080 Ti, RTX 3090, RTX 3090 Ti, RTX 4060, RTX 4060 Ti,
    RTX 4070, RTX 4070 Ti, RTX 4070S, RTX 4070S Ti, RTX 4080, RTX 4080S, RTX 4090, RTX 4090D,
    RTX 5060, RTX 5060 Ti, RTX 5070, RTX 5070 Ti, RTX 5080, RTX 5090, RTX A2000, RTX A4000,
    RTX A4500, RTX A5000, RTX A6000, RTX 4000Ada, RTX 5000Ada, RTX 5880Ada, RTX 6000Ada,
    RTX PRO 2000, RTX PRO 4000, RTX PRO 4500, RTX PRO 5000, RTX PRO 6000 S, RTX PRO 6000 WS,
    Q RTX 5000, Q RTX 6000, Q RTX 8000, Quadro GV100, Titan RTX, Titan V, Tesla T4, Tesla V100,
    A40, A100 PCIE, A100 SXM4, A800 PCIE, L4, L40, L40S, H100 NVL, H100 PCIE, H100 SXM, H200,
    H200 NVL, B200, B300
"""
# ISO 3166-1, and XK, which address databases use for Kosovo.
_COUNTRIES = """
    AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR
    BS BT BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ
    EC EE EG EH ER ES ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW
    GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY
    KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV
    MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY
    QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG
    TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS XK YE YT ZA
    ZM ZW
"""
_MISTAKEN_COUNTRIES = {"UK": "GB", "EN": "GB", "EL": "GR", "JA": "JP", "KO": "KR", "SP": "ES"}
_SPELLINGS = (
    (r"[\W_]|nvidia|geforce|tesla|generation", ""),
    (r"quadrortx", "q"),
    (r"[rg]tx", ""),
    (r"tisuper$", "sti"),
    (r"super$", "s"),
)
_ALIKE = 0.6
_MOST_SUGGESTIONS = 3


@lru_cache(maxsize=1024)
def gpu_key(name: str) -> str:
    """What `4090`, `rtx4090` and `NVIDIA GeForce RTX 4090` have in common."""
    key = name.casefold()
    for pattern, replacement in _SPELLINGS:
        key = re.sub(pattern, replacement, key)
    return key


_KNOWN = {gpu_key(name): name.strip() for name in _GPUS.split(",")}


def listed_name(name: str) -> str:
    """The name to search by, since vast.ai compares names exactly."""
    return _KNOWN.get(gpu_key(name)) or name.replace("_", " ")


def unknown_names(filters: OfferFilters, market_gpu_names: Iterable[str] = ()) -> list[str]:
    """A sentence for each name that is likely to match no offer."""
    gpus = {gpu_key(name): name for name in market_gpu_names} | _KNOWN
    doubts = [
        _doubt("gpuNames", name, "is not a GPU that vast.ai is known to list", _alike(name, gpus))
        for name in filters.gpu_names
        if gpu_key(name) not in gpus
    ]
    places = {"countries": filters.countries, "excludeCountries": filters.exclude_countries}
    for field, codes in places.items():
        for code in codes:
            if code.upper() not in _COUNTRIES.split():
                meant = _MISTAKEN_COUNTRIES.get(code.upper())
                fault = "is not an ISO 3166 country code"
                doubts.append(_doubt(field, code, fault, [meant] if meant else []))
    return list(dict.fromkeys(doubts))


def _alike(name: str, gpus: dict[str, str]) -> list[str]:
    """GPUs that may be meant: the same letters reordered, else a longer name, else the nearest."""
    key = gpu_key(name)
    swapped = [each for each in gpus if sorted(each) == sorted(key)]
    begun = [each for each in gpus if key and each.startswith(key)]
    ratio, nearest = max((SequenceMatcher(None, key, each).ratio(), each) for each in gpus)
    found = swapped or begun or ([nearest] if ratio >= _ALIKE else [])
    return [gpus[each] for each in found[:_MOST_SUGGESTIONS]]


def _doubt(field: str, name: str, fault: str, meant: list[str]) -> str:
    choices = " or ".join(f"'{one_line(each, 64)}'" for each in meant)
    ending = f"; did you mean {choices}?" if meant else "."
    return f"spec.offers.{field}: '{one_line(name, 64)}' {fault}{ending}"
