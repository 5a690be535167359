# Never rent this machine, and replace what runs on it.
apiVersion: provingfleet.io/v1alpha1
kind: VastMachine
metadata:
  name: drops-off
spec:
  machineId: 789
  avoid: true
  notes: [drops off every night]
