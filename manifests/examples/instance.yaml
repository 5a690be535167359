# A launch by hand. It passes the same admission as the planner's. Keep it out of Git: the
# planner edits and removes instances, and a sync would bring this one back.
apiVersion: provingfleet.io/v1alpha1
kind: VastInstance
metadata:
  name: mainnet-by-hand
spec:
  fleet: mainnet
  offerId: 123456
