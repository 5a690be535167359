"""Builds every cache and controller, and hands each the others that it uses.

The manager builds one set for each term of leadership, so that nothing which an earlier term
remembered decides anything. Start here to find the part that does a job.

A controller has a `reconcile` method, which one queue calls: `start` pairs them. The other parts
are caches and helpers that controllers share. Controllers do not call each other's `reconcile`.
They write objects, and the triggers wake whoever a write concerns. A launch goes like this:

1. The fleet controller finds capacity missing, and creates a VastInstance for the best offer.
2. The gate checks it against the fleet's limits, and stores a grant.
3. The instance controller sees the grant, and has the launcher rent the offer.
4. The mirror finds the rental in vast.ai's listing, and the prober configures it over SSH.
5. The instance controller writes what those two saw into the status, until it is Ready.
"""

from random import Random

from provingfleet.api.base import Resource
from provingfleet.clients.clock import Clock
from provingfleet.controllers.account.credit import Credit
from provingfleet.controllers.account.launch_backoff import LaunchBackoff
from provingfleet.controllers.account.machines import MachineHistory
from provingfleet.controllers.account.market import Market
from provingfleet.controllers.account.mirror import Mirror
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.alerts import Alerts
from provingfleet.controllers.budget.bookkeeper import Bookkeeper
from provingfleet.controllers.budget.charges import FIRST_AFTER_SECONDS, ChargeChecker
from provingfleet.controllers.budget.revenue import RevenueReader
from provingfleet.controllers.fleet.controller import FleetController
from provingfleet.controllers.fleet.demand import DemandReader
from provingfleet.controllers.fleet.desired import DesiredCapacities
from provingfleet.controllers.fleet.gate import Gate
from provingfleet.controllers.fleet.gateway import GatewayReader
from provingfleet.controllers.fleet.recent import RecentPublisher
from provingfleet.controllers.fleet.redactions import Redactions
from provingfleet.controllers.fleet.review import Reviewer, WebhookStatus
from provingfleet.controllers.fleet.teardown import Teardown
from provingfleet.controllers.fleet.views import Views
from provingfleet.controllers.fleet.worker_config import WorkerConfigs
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.intake import Intake
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.framework.triggers import Triggers
from provingfleet.controllers.history.authors import Authors
from provingfleet.controllers.history.proofs import ProofCounter
from provingfleet.controllers.history.writer import History
from provingfleet.controllers.instance.actions import Actions
from provingfleet.controllers.instance.controller import InstanceController
from provingfleet.controllers.instance.diagnosis import DiagnosisController
from provingfleet.controllers.instance.editing import Editor
from provingfleet.controllers.instance.labels import Labels
from provingfleet.controllers.instance.launcher import Launcher
from provingfleet.controllers.instance.observer import Observer
from provingfleet.controllers.instance.prober import Prober
from provingfleet.controllers.instance.probes import ProbeCache
from provingfleet.controllers.options import Clients, Options
from provingfleet.controllers.proposals import ProposalController
from provingfleet.controllers.pruning import Pruner
from provingfleet.controllers.refusals import Refusals


class Controllers:
    """Each part is built after those that it uses. It is an attribute if others call it."""

    def __init__(
        self,
        options: Options,
        clients: Clients,
        clock: Clock,
        chance: Random,
        *,
        store: Store,
        queues: Queues,
        events: Recorder,
        webhook: WebhookStatus,
    ) -> None:
        # The intake applies the limits on fleets, Diagnoses and Proposals as they arrive.
        intake = Intake(store=store, queues=queues)
        # The history derives its records from the stored objects. The authors say who acted.
        self.history = History(options=options, clock=clock, store=store, queues=queues)
        self.authors = Authors(options=options, clock=clock, history=self.history)
        # The editor makes the operator's own edits of instances, and asks for its Diagnoses.
        editor = Editor(store=store, intake=intake, authors=self.authors, chance=chance)
        # The redactions are the secrets that must be kept out of whatever we store or log.
        redactions = Redactions(clients.vault, store)

        # --- The vast.ai account: its rentals and credit, the offers, and each machine's record.
        self.rentals = RentalCache(options=options, clock=clock)
        backoff = LaunchBackoff(options=options, clock=clock, queues=queues)
        self.credit = Credit(options=options, queues=queues, vast=clients.vast, backoff=backoff)
        self.machines = MachineHistory(clock=clock, store=store)
        self.market = Market(
            options=options,
            clock=clock,
            store=store,
            queues=queues,
            vast=clients.vast,
            machines=self.machines,
        )
        probes = ProbeCache(queues=queues)
        # The mirror fills the rental cache, and gives each rental a VastInstance.
        self.mirror = Mirror(
            options=options,
            clock=clock,
            store=store,
            queues=queues,
            events=events,
            vast=clients.vast,
            rentals=self.rentals,
            probes=probes,
        )

        # --- Fleets: what each one needs, and which edits its limits allow.
        # The configs are each fleet's `worker` with its Secrets read.
        configs = WorkerConfigs(
            options=options,
            clock=clock,
            store=store,
            redactions=redactions,
            gateway_key=clients.gateway_public_key if clients.gateway else "",
        )
        # The demand reader polls Curio's database and the gateway, which witness the work.
        gateway = GatewayReader(options=options, clock=clock, store=store, gateway=clients.gateway)
        self.demand = DemandReader(
            options=options,
            clock=clock,
            store=store,
            queues=queues,
            redactions=redactions,
            connect=clients.connect_curio,
            gateway=gateway,
        )
        # The counter stores how many proofs each rental has completed, by either witness.
        self.proofs = ProofCounter(
            options=options,
            clock=clock,
            store=store,
            queues=queues,
            events=events,
            demand=self.demand,
            gateway=gateway,
        )
        gateway.listener = self.proofs.take
        desired = DesiredCapacities(clock=clock, store=store, demand=self.demand)
        # The bookkeeper keeps the Ledger: each fleet's spending, which outlasts the fleet.
        self.books = Bookkeeper(options=options, clock=clock, store=store, queues=queues)
        # The checker holds those sums to vast.ai's charges.
        self.charges = ChargeChecker(
            options=options, clock=clock, store=store, vast=clients.vast, books=self.books
        )
        # The revenue reader puts what the proof market pays into each fleet's status.
        self.revenue = RevenueReader(clock=clock, store=store, queues=queues, demand=self.demand)
        # A view is a fleet and its instances at one moment. Admission and the planner judge by it.
        views = Views(
            clock=clock, store=store, rentals=self.rentals, backoff=backoff, books=self.books
        )
        # The gate grants or holds each stored edit. The reviewer asks it for the webhook.
        self.gate = Gate(
            clock=clock,
            store=store,
            events=events,
            market=self.market,
            machines=self.machines,
            views=views,
            desired=desired,
            authors=self.authors,
            configs=configs,
        )
        self.reviewer = Reviewer(
            clock=clock, store=store, rentals=self.rentals, views=views, gate=self.gate
        )
        # The teardown carries out the deletionPolicy of a deleted fleet.
        teardown = Teardown(
            options=options,
            store=store,
            events=events,
            rentals=self.rentals,
            backoff=backoff,
            views=views,
            gate=self.gate,
            editor=editor,
        )
        # The fleet controller runs the gate and then the planner, and writes the fleet's status.
        self.fleets = FleetController(
            machines=self.machines,
            options=options,
            clock=clock,
            store=store,
            queues=queues,
            events=events,
            rentals=self.rentals,
            credit=self.credit,
            market=self.market,
            demand=self.demand,
            gate=self.gate,
            teardown=teardown,
            editor=editor,
            webhook=webhook,
        )

        # --- Instances: carrying out what the gate has granted, and watching each rental.
        # The observer gathers what the listing, the probes and Curio say of one rental.
        observer = Observer(
            clock=clock, store=store, rentals=self.rentals, demand=self.demand, probes=probes
        )
        # The launcher rents, and settles a create whose reply was unclear.
        launcher = Launcher(
            options=options,
            clock=clock,
            store=store,
            queues=queues,
            events=events,
            vast=clients.vast,
            ssh_public_key=clients.ssh_public_key,
            rentals=self.rentals,
            credit=self.credit,
            backoff=backoff,
            market=self.market,
            configs=configs,
            editor=editor,
        )
        # The prober visits each worker over SSH, and hands it its configuration.
        self.prober = Prober(
            options=options,
            clock=clock,
            store=store,
            vast=clients.vast,
            workers=clients.workers,
            ssh_public_key=clients.ssh_public_key,
            configs=configs,
            redactions=redactions,
            probes=probes,
            observer=observer,
        )
        # The actions drain, stop, resume, reconfigure, restart and destroy.
        actions = Actions(
            options=options,
            clock=clock,
            store=store,
            queues=queues,
            events=events,
            vast=clients.vast,
            workers=clients.workers,
            credit=self.credit,
            backoff=backoff,
            demand=self.demand,
            prober=self.prober,
            probes=probes,
        )
        # The labels at vast.ai say which fleet a rental belongs to.
        labels = Labels(
            options=options,
            clock=clock,
            store=store,
            events=events,
            vast=clients.vast,
            editor=editor,
        )
        # The instance controller picks the next of those steps, and writes the instance's status.
        self.instances = InstanceController(
            options=options,
            clock=clock,
            store=store,
            events=events,
            vast=clients.vast,
            rentals=self.rentals,
            credit=self.credit,
            machines=self.machines,
            observer=observer,
            launcher=launcher,
            actions=actions,
            labels=labels,
            proofs=self.proofs,
        )
        # A Diagnosis is the closer look that a repair or a removal needs.
        self.diagnoses = DiagnosisController(
            clock=clock,
            store=store,
            events=events,
            intake=intake,
            vast=clients.vast,
            workers=clients.workers,
            rentals=self.rentals,
            credit=self.credit,
            demand=self.demand,
            configs=configs,
            redactions=redactions,
            probes=probes,
            observer=observer,
        )

        # --- People and the advisor: telling them of trouble, and carrying out Proposals.
        self.alerts = Alerts(
            options=options,
            clock=clock,
            store=store,
            queues=queues,
            events=events,
            rentals=self.rentals,
            credit=self.credit,
            machines=self.machines,
            charges=self.charges,
            sink=clients.alerts,
        )
        # The publisher gives the advisor the recent demand and offers that it simulates on.
        self.recent = RecentPublisher(
            options=options,
            clock=clock,
            store=store,
            demand=self.demand,
            market=self.market,
            machines=self.machines,
            rentals=self.rentals,
        )
        self.proposals = ProposalController(
            clock=clock,
            store=store,
            events=events,
            machines=self.machines,
            gate=self.gate,
            editor=editor,
            alerts=self.alerts,
        )

        # --- Housekeeping: answering what the intake refused, and deleting what has finished.
        self.refusals = Refusals(clock=clock, store=store, events=events, intake=intake)
        self.pruner = Pruner(clock=clock, store=store)
        # The triggers turn each change in the store into work in the queues.
        self.triggers = Triggers(
            store=store, queues=queues, intake=intake, machines_changed=self.machines.invalidate
        )

    def changed(self, old: Resource | None, new: Resource | None) -> None:
        self.history.changed(old, new)
        self.triggers.changed(old, new)

    def start(self, queues: Queues) -> None:
        """Give each queue its controller, and have every stored object looked at once."""
        queues.mirror.start(self.mirror.reconcile)
        queues.account.start(self.credit.reconcile)
        queues.ledger.start(self.books.reconcile)
        queues.charges.start(self.charges.reconcile)
        queues.charges.enqueue_after("", FIRST_AFTER_SECONDS)
        queues.revenue.start(self.revenue.reconcile)
        queues.fleets.start(self.fleets.reconcile)
        queues.offers.start(self.market.reconcile)
        queues.demand.start(self.demand.reconcile)
        queues.instances.start(self.instances.reconcile)
        queues.workers.start(self.prober.reconcile)
        queues.own_diagnoses.start(self.diagnoses.reconcile)
        queues.diagnoses.start(self.diagnoses.reconcile)
        queues.proposals.start(self.proposals.reconcile)
        queues.recent.start(self.recent.reconcile)
        queues.machines.start(self.machines.reconcile)
        queues.alerts.start(self.alerts.reconcile)
        queues.refusals.start(self.refusals.reconcile)
        queues.pruning.start(self.pruner.reconcile)
        queues.proofs.start(self.proofs.reconcile)
        queues.history.start(self.history.reconcile)
        queues.history_pruning.start(self.history.prune)
        self.history.begin()
        self.triggers.everything()
