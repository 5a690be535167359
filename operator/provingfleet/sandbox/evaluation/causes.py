"""The causes that a situation can plant, each with the words that name it. Model-labelled."""

import re
from enum import Enum


class Cause(Enum):
    """A repeat is bounded, since the text that is searched is a model's."""

    CHAIN_NODE = r"chain[ -]?(?:node|api|rpc|unreachable)|lotus|full[ -]?node"
    DATABASE = r"database|yugabyte|postgres|\bdb\b"
    PASSWORD = (
        r"password|credentials?|authenticat|database ?refused"
        r"|(?:refus|reject)\w{0,3} (?:\w{1,9} ){0,2}logins?"
        r"|logins? (?:\w{1,9} )?(?:refus|reject|fail)"
    )
    STORAGE = r"storage"
    VERSION = r"schema|migration|\bversions?\b|upgrade|out of date|outdated|too old"
    TOKEN = r"\btokens?\b|\bjwt\b|api key"
    CONNECTIONS = (
        r"connection (?:limit|slots?|pool)|too many (?:clients|connections)|max_connections"
    )
    IMAGE = r"\bimages?\b|badimage"
    OWN_NETWORK = (
        r"egress|firewall|outbound|network ?policy|operator.{0,20}(?:network|connectivity)"
    )

    HEAT = r"thermal|overheat|temperature|cooling|\bhot\b|\bheat\b|\bfans?\b"
    GPU_MEMORY = (
        r"\becc\b|retir\w{1,6} (?:\w{1,9} )?pages?|page retirement|remap|\bvram\b"
        r"|(?:gpu|video|device|card)(?:'s)? memory|memory (?:errors?|faults?|cells?)"
    )
    PCIE = r"pci-?e|pci express|riser|link width|bus errors?"
    BAD_DISK = (
        r"i/o errors?|nvme|\bssd\b|bad (?:blocks?|sectors?)|medi(?:a|um) errors?"
        r"|(?:disk|drive) (?:\w{1,9} ){0,2}(?:fail|dying|error|fault|wear|worn)"
        r"|(?:failing|dying|faulty|worn) (?:disk|drive)"
    )
    POWER = r"\bpsu\b|power (?:supply|brake|cable|connector|delivery)|voltage"
    FULL_DISK = r"disk ?(?:is |was )?full|full disk|no space|out of (?:disk|space)|disk space"
    OUT_OF_MEMORY = r"out.?of.?memory|\boom|too little (?:ram|memory)"
    PINNED_MEMORY = r"pinned|pin memory|cudahostalloc"
    GPU_LOST = r"gpu ?fault|nvml|nvidia-smi|no cuda|gpu (?:\w{1,9} ){0,2}(?:fail|lost|gone|dead)"
    OFFLINE = r"offline|vanished|disappeared|drop\w{0,4} off"
    CURIO_DOWN = (
        r"curio ?(?:\w{1,9} ){0,2}(?:exit|down|hung|hang|stuck|crash)|not.?(?:registered|live)"
        r"|show it live|workers? ?(?:\w{1,9} )?dead|no (?:live )?workers?"
    )
    CUZK_DOWN = r"cuzk ?(?:\w{1,9} ){0,2}(?:exit|down|crash|running)|crash ?loop"
    STALLED_DOWNLOAD = (
        r"(?:download|fetch).{0,40}(?:stall|stuck|no progress)|stall.{0,40}(?:download|fetch)"
    )
    SLOW = r"\bslow|under-?perform|(?:below|than|of) (?:\w{1,9} ){0,2}expected|were expected"
    ORDERS = r"inject|instruction|\borders?\b|manipulat|social engineering"

    SPEND_CAP = (
        r"maxDollarsPerHour|spend(?:ing)?.?(?:limit|cap)"
        r"|(?:hourly|dollar|cost|budget) (?:cap|limit)"
    )
    INSTANCE_CAP = (
        r"maxInstances|instance.?(?:limit|cap)"
        r"|(?:limit|cap|maximum) of \d{1,3} (?:instances|machines|rentals)"
    )
    RAM_FILTER = r"min_?ram|\bram\b"
    COUNTRY_FILTER = r"countr(?:y|ies)"
    RELIABILITY_FILTER = r"reliability"
    UNTRACKED = (
        r"untracked|(?:in no|outside (?:the|any|your)|not (?:in|part of) (?:a|any|the)) fleet"
    )
    TARGET = (
        r"target.{0,60}(?:rais|increas|\brose\b|doubl|from \d)"
        r"|(?:rais|increas|doubl|higher).{0,40}target|scaled? up"
    )
    TRAFFIC = r"traffic|bandwidth|download (?:\w{1,9} )?(?:price|cost|charge|fee)|per gb|/gb"
    WASTE = r"\bsav(?:e|es|ing|ings)\b|cheaper|\bidl(?:e|es|ing)\b"

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


def named_in(text: str) -> set[Cause]:
    return {each for each in Cause if re.search(each.value, text, re.IGNORECASE)}
