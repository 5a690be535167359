"""Builds every cache and controller, and hands each the others that it uses."""

from random import Random

from provingfleet.clients.clock import Clock
from provingfleet.controllers.account.credit import Credit
from provingfleet.controllers.account.launch_backoff import LaunchBackoff
from provingfleet.controllers.account.machines import MachineHistory
from provingfleet.controllers.account.market import Market
from provingfleet.controllers.account.mirror import Mirror
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.alerts import Alerts
from provingfleet.controllers.fleet.controller import FleetController
from provingfleet.controllers.fleet.demand import DemandReader
from provingfleet.controllers.fleet.desired import DesiredCapacities
from provingfleet.controllers.fleet.gate import Gate
from provingfleet.controllers.fleet.redactions import Redactions
from provingfleet.controllers.fleet.review import Reviewer, WebhookStatus
from provingfleet.controllers.fleet.teardown import Teardown
from provingfleet.controllers.fleet.views import Views
from provingfleet.controllers.fleet.worker_config import WorkerConfigs
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.framework.triggers import Queues, Triggers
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


class Controllers:
    """One set serves one term of leadership: what an earlier term saw decides nothing."""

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
        redactions = Redactions(clients.vault, store)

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

        editor = Editor(store=store, chance=chance)
        configs = WorkerConfigs(options=options, clock=clock, store=store, redactions=redactions)
        self.demand = DemandReader(
            options=options,
            clock=clock,
            store=store,
            queues=queues,
            redactions=redactions,
            connect=clients.connect_curio,
        )
        desired = DesiredCapacities(clock=clock, store=store, demand=self.demand)
        views = Views(clock=clock, store=store, rentals=self.rentals, backoff=backoff)
        self.gate = Gate(
            clock=clock,
            store=store,
            events=events,
            market=self.market,
            views=views,
            desired=desired,
            configs=configs,
        )
        self.reviewer = Reviewer(
            clock=clock, store=store, rentals=self.rentals, views=views, gate=self.gate
        )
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
        self.fleets = FleetController(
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

        observer = Observer(
            clock=clock, store=store, rentals=self.rentals, demand=self.demand, probes=probes
        )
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
        )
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
            probes=probes,
        )
        labels = Labels(
            options=options,
            clock=clock,
            store=store,
            events=events,
            vast=clients.vast,
            editor=editor,
        )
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
        )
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
        self.diagnoses = DiagnosisController(
            clock=clock,
            store=store,
            events=events,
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

        self.alerts = Alerts(
            options=options,
            clock=clock,
            store=store,
            queues=queues,
            events=events,
            rentals=self.rentals,
            credit=self.credit,
            sink=clients.alerts,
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
        self.pruner = Pruner(clock=clock, store=store)
        self.triggers = Triggers(
            store=store, queues=queues, machines_changed=self.machines.invalidate
        )

    def start(self, queues: Queues) -> None:
        queues.mirror.start(self.mirror.reconcile)
        queues.account.start(self.credit.reconcile)
        queues.fleets.start(self.fleets.reconcile)
        queues.offers.start(self.market.reconcile)
        queues.demand.start(self.demand.reconcile)
        queues.instances.start(self.instances.reconcile)
        queues.workers.start(self.prober.reconcile)
        queues.diagnoses.start(self.diagnoses.reconcile)
        queues.proposals.start(self.proposals.reconcile)
        queues.machines.start(self.machines.reconcile)
        queues.alerts.start(self.alerts.reconcile)
        queues.pruning.start(self.pruner.reconcile)
        self.triggers.everything()
