# A Prometheus rule file. The chart narrows each namespace matcher to the release's namespace.
groups:
  - name: provingfleet
    rules:
      - alert: ProvingFleetNoLeader
        expr: absent(provingfleet_leader{namespace!=""} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator is acting, and the rentals go on billing.
          runbook: Read the operator's logs. `provingfleet rentals` lists and destroys rentals without it.
      - alert: ProvingFleetWorkersDead
        # A cold start, with machines on their way, is left to BelowCapacity.
        expr: >-
          provingfleet_demand_state{namespace!="", state="WorkersDead"} == 1
          unless on (namespace, fleet) (
            provingfleet_fleet_projected_proofs_per_hour{namespace!=""} > 0
            unless on (namespace, fleet) provingfleet_fleet_condition{namespace!="", condition="Emergency"} == 1
          )
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Work waits for {{ $labels.fleet }} and no prover is live.
          runbook: Run `kubectl proving status`, then `kubectl get diagnoses` for the cause.
      - alert: ProvingFleetSectorsDropped
        # The last known count stands while demand is Unknown, since that is no recovery.
        expr: >-
          max by (namespace, fleet) (provingfleet_demand_dropped_sectors{namespace!=""}) > 0
          or (
            max by (namespace, fleet) (last_over_time(provingfleet_demand_dropped_sectors{namespace!=""}[1d])) > 0
            and on (namespace, fleet) provingfleet_demand_state{namespace!="", state="Unknown"} == 1
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Curio gave up the proofs of sectors that {{ $labels.fleet }} serves, and they wait for a person.
          runbook: Find them with `kubectl proving status`, mend the cause, then press Resume All on the PoRep or Snap page of Curio's web UI.
      - alert: ProvingFleetStalled
        expr: provingfleet_fleet_condition{namespace!="", condition="Stalled"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.fleet }} cannot reach its capacity by waiting."
          runbook: Do what the message in `kubectl get provingfleets -o wide` says.
      - alert: ProvingFleetBelowCapacity
        expr: >-
          provingfleet_fleet_ready_proofs_per_hour{namespace!=""}
          < 0.8 * provingfleet_fleet_desired_proofs_per_hour{namespace!=""}
          unless provingfleet_fleet_suspended{namespace!=""} == 1
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.fleet }} has been a fifth short for longer than a start takes."
          runbook: Find the slow machines with `kubectl get vastinstances`, then `kubectl proving diagnose NAME`.
      - alert: ProvingFleetFailingAlike
        expr: provingfleet_fleet_condition{namespace!="", condition="FailingAlike"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Machines of {{ $labels.fleet }} fail in the same way.
          runbook: Read the cause in `kubectl get diagnoses`, then mend spec.worker or your cluster.
      - alert: ProvingFleetOverSpendCap
        expr: >-
          provingfleet_fleet_dollars_per_hour{namespace!=""}
          > 1.01 * provingfleet_fleet_max_dollars_per_hour{namespace!=""}
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.fleet }} has cost more than its hourly cap for an hour."
          runbook: Check that the fleet is not suspended, and look for instances stuck in Draining or Destroying.
      - alert: ProvingFleetInstallationOverSpendCap
        expr: >-
          provingfleet_installation_dollars_per_hour{namespace!=""}
          > 1.01 * provingfleet_installation_max_dollars_per_hour{namespace!=""}
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: The fleets together have cost more than the installation's hourly cap for an hour.
          runbook: Look for suspended fleets and orphaned rentals in `kubectl proving status`, which give nothing back.
      - alert: ProvingFleetMonthlyCapAhead
        expr: >-
          provingfleet_fleet_dollars_month_forecast{namespace!=""}
          > provingfleet_fleet_max_dollars_per_month{namespace!=""}
          or provingfleet_fleet_dollars_this_month{namespace!=""}
          > 0.9 * provingfleet_fleet_max_dollars_per_month{namespace!=""}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The monthly cap of {{ $labels.fleet }} is nearly spent, or will not last the month.
          runbook: See the date in `kubectl proving status`. Raise limits.maxDollarsPerMonth, or lower the target.
      - alert: ProvingFleetInstallationCapAhead
        expr: >-
          provingfleet_installation_dollars_month_forecast{namespace!=""}
          > provingfleet_installation_max_dollars_per_month{namespace!=""}
          or provingfleet_installation_dollars_this_month{namespace!=""}
          > 0.9 * provingfleet_installation_max_dollars_per_month{namespace!=""}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The installation's monthly cap is nearly spent, or will not last the month.
          runbook: See the date in `kubectl proving status`. Raise the chart's limits.maxDollarsPerMonth, or lower a target.
      - alert: ProvingFleetChargesDiffer
        expr: provingfleet_installation_charges_gap_dollars{namespace!=""} > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: vast.ai's charges for the month differ from the operator's own sum.
          runbook: Find the rentals with `kubectl proving bill`. The monthly caps go by the higher sum.
      - alert: ProvingFleetRevenueUnknown
        expr: provingfleet_fleet_revenue_unknown{namespace!=""} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The price of FIL or the market's payments cannot be read for {{ $labels.fleet }}.
          runbook: Do what the Revenue line of `kubectl proving status` says.
      - alert: ProvingFleetCreditLow
        expr: >-
          max by (namespace) (provingfleet_credit_dollars{namespace!=""})
          < max by (namespace) (provingfleet_credit_runway_hours{namespace!=""}) * sum by (namespace) (
            provingfleet_fleet_dollars_per_hour{namespace!=""}
            or provingfleet_untracked_dollars_per_hour{namespace!=""}
          )
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The vast.ai credit will soon run out.
          runbook: Add credit. At zero, vast.ai stops every rental.
      - alert: ProvingFleetOrphanedRentals
        expr: provingfleet_orphaned_instances{namespace!=""} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Rentals of a fleet that is gone are still billing.
          runbook: Apply the fleet again to take them back, or run `kubectl proving destroy NAME`.
      - alert: ProvingFleetNotSynced
        expr: provingfleet_fleet_condition{namespace!="", condition="Synced"} == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: vast.ai cannot be listed, so {{ $labels.fleet }} does not grow or shrink.
          runbook: Read the fleet's Synced condition, and check the key with `provingfleet doctor`.
      - alert: ProvingFleetDemandUnknown
        expr: provingfleet_fleet_condition{namespace!="", condition="DemandKnown"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The gateway or Curio's database cannot be read for {{ $labels.fleet }}.
          runbook: Read the fleet's DemandKnown condition, and check both with `provingfleet doctor`.
      - alert: ProvingFleetAdmissionInactive
        expr: provingfleet_fleet_condition{namespace!="", condition="AdmissionActive"} == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Refused edits of {{ $labels.fleet }} are held, and their writers are not told.
          runbook: Do what the fleet's AdmissionActive condition says.
      - alert: ProvingFleetCertificateExpiring
        expr: provingfleet_certificate_expiry_timestamp_seconds{namespace!=""} - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The webhook's certificate has not been renewed.
          runbook: Check that the operator may update the Secret provingfleet-webhook-tls.
      - alert: ProvingFleetVastCallsFailing
        expr: >-
          sum by (namespace) (rate(provingfleet_vast_calls_total{namespace!="", outcome!~"ok|offer_gone|no_such_rental"}[15m]))
          > 0.5 * sum by (namespace) (rate(provingfleet_vast_calls_total{namespace!=""}[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most calls to vast.ai fail.
          runbook: See the outcome in the dashboard. For rate_limited, raise VAST_PACING_SCALE.
      - alert: ProvingFleetSearchQuotaSpent
        expr: provingfleet_vast_search_rows_left{namespace!=""} < 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Today's search quota is nearly spent, so launches may wait.
          runbook: Stop other programs that search with this account, or wait for the next day.
      - alert: ProvingFleetReconcileCrashing
        expr: increase(provingfleet_reconcile_crashes_total{namespace!=""}[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.controller }} controller keeps meeting an unexpected error.
          runbook: Report the traceback in the operator's log as a bug.
