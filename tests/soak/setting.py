"""The market, the fleets and the work that a seed begins with."""

import asyncio
import itertools
from datetime import timedelta

from provingfleet.api.curio import POREP, SNAP
from provingfleet.api.fleet_spec import Proof
from provingfleet.sandbox.vast import FixedMarket, make_offer
from provingfleet.sandbox.world import usual
from tests.support.fleets import CURIO

# The fields of an offer, the rate that they promise, and the rate that such a machine gives.
_SIZES = (
    ({"gpu_name": "RTX 3060"}, 15, 15),
    ({"gpu_name": "RTX 3090"}, 25, 25),
    ({"gpu_name": "RTX 4080"}, 35, 35),
    ({"gpu_name": "RTX 4090"}, 45, 45),
    ({"gpu_name": "RTX 4090", "ram_mb": 400_000}, 45, 85),
)
_USUAL = _SIZES[3]
DOLLARS_PER_HOUR = 0.58
_BATCH_SECONDS = 1800
# Most of the CPU goes to polls that find nothing, so most seeds poll less often than production.
_POLLS = {30: 1, 120: 5, 300: 44}
_LONG_POLLS = {300: 1}
_MARKETS = {"plain": 9, "tight": 3, "mixed": 4, "sparse": 3, "unfit": 1, "slow_host": 1}
_LONG_MARKETS = _MARKETS | {"slow_links": 1}
_COMPANY = {"alone": 30, "sibling": 4, "blind_sibling": 2, "idle_sibling": 3, "crowd": 1}


def pick(chance, weights):
    return chance.choices(list(weights), list(weights.values()))[0]


class Setting:
    def __init__(self, chance, *, long, cuzk=None):
        self.chance, self.cuzk = chance, cuzk
        self.poll = timedelta(seconds=pick(chance, _LONG_POLLS if long else _POLLS))
        self.kind = pick(chance, _LONG_MARKETS if long else _MARKETS)
        self.company = (
            pick(chance, _COMPANY) if self.kind == "plain" or chance.random() < 0.3 else "alone"
        )
        self.market = FixedMarket()
        self.next_nature = None
        """What the next rental to boot turns out to be, if not what its offer is."""
        self._rates, self._ids = {}, itertools.count(1)
        self.target = chance.choice((10, 40, 40, 85, 85, 130, 175))
        self.limits = {"launches": {"count": 3, "per": "15m"}}
        self.spec = {}
        getattr(self, f"_{self.kind}")()
        self.follows = self.company == "idle_sibling" or chance.random() < 0.1
        self.reads_curio = self.follows or chance.random() < 0.75
        if cuzk:
            self.reads_curio = cuzk.reads_curio or cuzk.migrates
        self.load = chance.choice((0.3, 0.8) if self.follows else (0, 0, 0.05, 0.5))
        """The work that is posted, as a share of the target."""

    def __str__(self):
        mode = "FollowDemand" if self.follows else "Fixed"
        return (
            f"{self.kind} market, {self.company}, {mode} at {self.target}, load {self.load},"
            f" {'with' if self.reads_curio else 'no'} Curio, poll {self.poll}, {self.limits}"
        ) + (f", {self.cuzk}" if self.cuzk else "")

    def rates(self, offer):
        return self._rates[offer.id]

    def nature(self, rental):
        special, self.next_nature = self.next_nature, None
        if special:
            return special(rental)
        fetch = 2400 * 1000 / rental.offer.download_mbps if self.kind == "slow_links" else 2400
        return usual(rental, proofs_per_hour=self.rates(rental.offer)[1], fetch_seconds=fetch)

    def list_usual(self, count, dollars=0.5, **fields):
        for _ in range(count):
            self._list(_USUAL, dollars + len(self._rates) / 20_000, **fields)

    def list_mixed(self, count, sizes=_SIZES):
        for _ in range(count):
            size = self.chance.choice(sizes)
            self._list(size, round((0.1 + size[2] / 110) * self.chance.uniform(0.5, 2), 3))

    async def apply(self, scene, truth):
        if self.cuzk:
            self.cuzk.slow_down(scene)
        await getattr(self, f"_{self.company}")(scene, truth)
        if cuzk := self.cuzk:
            cuzk.install(scene, truth)
            self.spec["worker"] = cuzk.worker("Curio" if cuzk.migrates else "Cuzk")
        spec = self.spec | ({"demand": CURIO} if self.reads_curio else {})
        scaling = {"mode": "FollowDemand" if self.follows else "Fixed"}
        await scene.apply(self.target, limits=self.limits, scaling=scaling, **spec)

    async def post_work(self, scene, truth):
        while True:
            # A real queue is fed by sealing, which stalls when proofs do.
            if self.load and truth.waiting() < self.target * 8:
                count = self.load * self.target * _BATCH_SECONDS / 3600
                scene.curio.post(max(1, round(count)), truth.task)
            await asyncio.sleep(_BATCH_SECONDS)

    def _list(self, size, dollars, **fields):
        offer = make_offer(next(self._ids), gpu_dollars_per_hour=dollars, **size[0], **fields)
        self._rates[offer.id] = size[1:]
        self.market.listed.append(offer)

    # Markets

    def _plain(self):
        self.list_usual(16)
        machines = -(-self.target // 45)
        full = (
            {"maxInstances": machines},
            {"maxDollarsPerHour": machines * DOLLARS_PER_HOUR + 0.1},
        )
        self.limits |= self.chance.choice(({}, {}, {}, {}, *full))

    def _tight(self):
        """So few hosts that barring the innocent leaves none."""
        self.list_usual(self.target // 45 + 3)

    def _mixed(self):
        self.target = self.chance.choice((10, 44, 60, 100))
        self.list_mixed(12)

    def _sparse(self):
        """The fleet must take what there is, so that later offers give it cause to swap."""
        if self.target <= 40:
            # One later offer may stand in for both, and yet be dearer by the proof than the first.
            self._list(_SIZES[2], round(self.chance.uniform(0.15, 0.3), 3))
            self._list(_SIZES[0], round(self.chance.uniform(0.4, 0.7), 3))
            self.target = self.chance.randint(36, 44)
            return
        self.list_mixed(self.chance.randint(2, 3), _SIZES[:3])
        self.list_mixed(self.chance.choice((0, 0, 1)), _SIZES[3:])
        there = sum(rate for _, rate in self._rates.values())
        self.target = there - self.chance.randint(1, 14)

    def _unfit(self):
        self.list_usual(self.chance.choice((64, 70, 130)), 0.4, download_dollars_per_gb=0.02)
        self.list_usual(10)
        self.target = min(self.target, 85)
        self.spec["offers"] = {"maxDownloadDollarsPerGb": 0.01}

    def _slow_host(self):
        self.list_usual(16)
        self.target = 40
        self.spec["offers"] = {"maxDollarsPerProof": 0.02}
        self._rates[1] = 45, self.chance.choice((5, 15, 20))

    def _slow_links(self):
        """A dear download that runs past midnight, under a daily cap."""
        self.list_usual(
            8, download_dollars_per_gb=0.05, download_mbps=self.chance.choice((60, 100))
        )
        self.target = 40
        self.limits["maxDollarsPerDay"] = self.chance.choice((17.5, 20, 30))

    # Other fleets. They are older, so `mainnet` is the one that may leave work to them.

    async def _other(self, scene, target, name="sibling", proof=None, **spec):
        worker = self.cuzk.worker(proof=proof) if self.cuzk else {}
        await scene.apply(target, name, worker=worker, **spec)

    async def _alone(self, scene, truth):
        pass

    async def _sibling(self, scene, truth):
        self.list_usual(2)
        await self._other(scene, 40, demand=CURIO)
        await scene.run("1m")

    async def _blind_sibling(self, scene, truth):
        self.list_usual(2)
        await self._other(scene, 40)

    async def _idle_sibling(self, scene, truth):
        """It desires much, and serves none of the work."""
        how = self.chance.choice(("no offers", "suspended", "other work"))
        if how == "no offers":
            await self._other(scene, 450, demand=CURIO, offers={"gpuNames": ["RTX 5090"]})
        elif how == "suspended":
            await self._other(scene, 450, demand=CURIO, suspend=True)
        else:
            self.list_usual(2)
            truth.task = SNAP
            if self.cuzk:
                self.cuzk.proof = Proof.SNAP
            demand = {"curio": CURIO["curio"] | {"tasks": [POREP]}}
            await self._other(scene, 85, proof=Proof.POREP, demand=demand)
        await scene.run("1m")

    async def _crowd(self, scene, truth):
        self.list_usual(6)
        for number in range(4):
            await self._other(scene, 40, f"sibling-{number}")
