# A Prometheus rule file. The chart narrows each namespace matcher to the release's namespace.
groups:
  - name: provingfleet-gateway
    rules:
      - alert: ProvingFleetGatewayDown
        # Only a gateway that serves a fleet or a backend exports held_calls, so an unused one is quiet.
        expr: >-
          count by (namespace) (last_over_time(provingfleet_gateway_held_calls{namespace!=""}[1d]))
          unless on (namespace) provingfleet_gateway_draining{namespace!=""} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway takes calls, so Curio's proof tasks are using up their attempts.
          runbook: Read the events and the log of the Deployment provingfleet-gateway. Afterwards, resume any dropped sector in Curio's web UI.
      - alert: ProvingFleetGatewayRefusesPost
        expr: increase(provingfleet_gateway_refusals_total{namespace!="", reason="post"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: A Curio node sends WindowPoSt or WinningPoSt to the gateway, and is missing its deadlines.
          runbook: Restart that node without the gateway's layer now. `provingfleet doctor` names it.
      - alert: ProvingFleetGatewayRefusingCalls
        expr: increase(provingfleet_gateway_refusals_total{namespace!="", reason!="post"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The gateway refuses calls as {{ $labels.reason }}, and each costs a task an attempt.
          runbook: Curio's log has the gateway's reason. Check the layer with `provingfleet doctor`.
      - alert: ProvingFleetGatewayRestarted
        expr: >-
          changes(process_start_time_seconds{namespace!=""}[30m]) > 0
          and on (namespace, instance) provingfleet_gateway_draining{namespace!=""}
        labels: {severity: warning}
        annotations:
          summary: The gateway was restarted in place, which failed every call that it had.
          runbook: Find why with `kubectl logs --previous`, and resume any dropped sector in Curio's web UI.
      - alert: ProvingFleetGatewayCallsFailing
        expr: increase(provingfleet_gateway_calls_total{namespace!="", outcome=~"failed|timed_out"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Calls for {{ $labels.proof }} proofs end as {{ $labels.outcome }}.
          runbook: For failed, `kubectl proving status` names the sectors. For timed_out, add capacity or lower Curio's MaxPending.
      - alert: ProvingFleetGatewayCallsWaiting
        expr: provingfleet_gateway_oldest_wait_seconds{namespace!=""} > 3 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.task }} call has waited for 3 hours, and Curio will soon time it out.
          runbook: Run `kubectl proving status` to see why the fleet is short.
      - alert: ProvingFleetGatewayProofsReturning
        expr: increase(provingfleet_gateway_returns_total{namespace!=""}[1h]) > 2
        labels: {severity: warning}
        annotations:
          summary: Curio asks again for {{ $labels.proof }} proofs that it was given, so a backend may be making wrong ones.
          runbook: Look for the machine in `kubectl get diagnoses`, and for the error in Curio's log.
      - alert: ProvingFleetGatewayNearlyFull
        expr: >-
          provingfleet_gateway_open_calls{namespace!=""} > 0.9 * provingfleet_gateway_max_calls{namespace!=""}
          or provingfleet_gateway_spool_bytes{namespace!=""} > 0.9 * provingfleet_gateway_spool_limit_bytes{namespace!=""}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The gateway is within a tenth of its limit on calls or disk.
          runbook: Raise the chart's gateway.maxCalls and gateway.spool.size, or lower Curio's MaxPending.
      - alert: ProvingFleetGatewayOwnBackendDown
        expr: provingfleet_gateway_backend_live{namespace!="", fleet=""} == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Your own backend {{ $labels.backend }} takes no work, so rentals do its share.
          runbook: Check that cuzk runs there, and that the gateway can reach its address.
      - alert: ProvingFleetGatewayNotSynced
        expr: provingfleet_gateway_roster_age_seconds{namespace!=""} > 15 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The gateway cannot list the instances, so it learns of no new rental or drain.
          runbook: Read its log, and check its Role and its way to the API server.
