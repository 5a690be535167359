# The namespace that holds fleets. It must differ from the release's, which holds the keys.
watchNamespace: proving
# Create it if it is missing. Uninstalling never deletes it.
createNamespace: true
# This installation's id in the labels of its rentals; by default, watchNamespace.
# Under a new id, the old id's rentals are no longer recognised as ours.
installation: ""

crds:
  # Install and upgrade the CRDs. Uninstalling never deletes them.
  install: true

image:
  repository: provingfleet
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

vast:
  # A Secret in the release's namespace. It is mounted as a file, so a new key needs no restart.
  apiKeySecret: {name: vast, key: api-key}
  # By default, vast.ai's own address.
  url: ""

alerts:
  # A Secret that holds the URL of a Slack-compatible webhook. With no name, alerts are only Events.
  webhookSecret: {name: "", key: url}
  # A Secret that holds the URL of an outside monitor. The operator gets it each minute while it works.
  heartbeatSecret: {name: "", key: url}
  # LowCredit is raised when the credit lasts less than this, such as 4d; by default, 24h.
  creditRunway: ""
  # The UTC hour, 0 to 23, at which each fleet sends a digest of the day before. By default, none.
  digestHour: null

# Caps on all fleets together, in dollars. Each fleet's own limits hold as well.
limits:
  maxDollarsPerHour: null
  maxDollarsPerMonth: null

# text or json.
logFormat: text
# Use "::" where pods have IPv6 addresses only.
bindAddress: 0.0.0.0

operator:
  replicas: 2
  # How often vast.ai's account is listed; by default, the operator's own interval.
  pollInterval: ""
  # Also destroy inactive rentals that this installation did not launch.
  reapUntracked: false
  # How long the history is kept; by default, 400d.
  historyRetention: ""
  # Further Kubernetes users that count as the operator, for one that runs outside the cluster.
  usernames: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 512Mi}
  extraEnv: []
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

webhook:
  # Without it, a refused edit is stored and waits, with a condition that gives the reason.
  enabled: true
  # For an operator outside the cluster: https://HOST:PORT/admit.
  url: ""

# Curio sends its proofs here, for fleets with `worker.mode: Cuzk`.
gateway:
  enabled: true
  # Who may call it. It has no TLS and no login, so by default the NetworkPolicy admits no one.
  clients:
    # Curio nodes outside Kubernetes, such as 10.0.8.0/24.
    cidrs: []
    # Curio pods, as NetworkPolicy peers: a namespaceSelector, a podSelector or both.
    peers: []
  service:
    # For Curio nodes outside Kubernetes: LoadBalancer with a private address, or NodePort.
    type: ClusterIP
    annotations: {}
    loadBalancerClass: ""
    nodePort: null
    externalIPs: []
    # Local keeps a caller's address, by which the NetworkPolicy knows it.
    externalTrafficPolicy: Local
  networkPolicy:
    enabled: true
    # Peers that may read its metrics and its report, besides the operator.
    readers:
      - namespaceSelector: {}
        podSelector:
          matchLabels: {app.kubernetes.io/name: prometheus}
  # Your own cuzk daemons, which get work first and count as capacity. For example:
  # {name: gpu-1, address: "10.0.8.21:9820", proofs: [PoRep], proofsPerHour: 60}
  backends: []
  # Calls at once, held and running. It refuses the next.
  maxCalls: 400
  spool:
    # Disk for the requests of those calls. A PoRep request is about 51 MB.
    size: 20Gi
    # Take it from a volume of this class. By default it is on the node's own disk.
    storageClassName: ""
  # How long a pod that is told to stop may go on with its calls. Keep it at Curio's ProveTimeout.
  drainTimeout: 4h
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 2Gi}
  extraEnv: []
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

advisor:
  enabled: false
  model: ""
  # Required: any OpenAI-compatible endpoint, such as https://api.openai.com/v1.
  baseUrl: ""
  # A Secret in the release's namespace. Give no name for an endpoint that needs no key.
  apiKeySecret: {name: llm, key: api-key}
  # tools, or json for a server without tool calls.
  output: tools
  # Fields to add to each request, such as {reasoning_effort: low}.
  extraBody: {}
  # By default, the advisor's own interval, timeout and budget.
  interval: ""
  timeout: ""
  tokensPerDay: null
  # How often a working machine's logs are looked at: 1h by default, and 0s for never.
  patrol: ""
  resources:
    # A simulation runs in a child process for some minutes, and takes one core if it is free.
    requests: {cpu: 20m, memory: 192Mi}
    limits: {memory: 512Mi}
  extraEnv: []
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# RBAC subjects, such as {kind: Group, name: storage-team}, for the Roles in watchNamespace.
people:
  viewers: []
  editors: []
  approvers: []
  overriders: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
  rules:
    enabled: false
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
  # Labels by which your Prometheus selects these objects.
  labels: {}
