# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vastinstances.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: VastInstance
    listKind: VastInstanceList
    plural: vastinstances
    singular: vastinstance
    categories:
    - proving
    shortNames:
    - vi
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Fleet
      type: string
      jsonPath: .spec.fleet
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Progress
      type: string
      jsonPath: .status.progress
    - name: GPU
      type: string
      jsonPath: .status.gpu
    - name: Proofs/h
      type: number
      jsonPath: .status.proofsPerHour
    - name: $/h
      type: number
      jsonPath: .status.dollarsPerHour
    - name: Verdict
      type: string
      jsonPath: .status.verdict
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Ownership
      type: string
      jsonPath: .status.ownership
      priority: 1
    - name: Bid
      type: number
      jsonPath: .status.machine.bid
      priority: 1
    - name: Proofs
      type: integer
      jsonPath: .status.proofs.total
      priority: 1
    - name: Vast-ID
      type: integer
      jsonPath: .status.vastId
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    - name: Image
      type: string
      jsonPath: .status.image
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'One vast.ai rental: launched for a fleet, or only mirrored.'
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The rental that is wanted. Each edit passes admission.
            type: object
            properties:
              fleet:
                description: Its fleet. Absent on an untracked rental of the account, which is only mirrored.
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
              offerId:
                description: 'The offer to rent. Absent: the best offer at launch time.'
                type: integer
                minimum: 1
                format: int64
              capacityType:
                description: 'OnDemand, or Interruptible for a bid. Absent: a named offer is rented on
                  demand if the fleet allows that, and the best offer is of either type.'
                type: string
                enum:
                - OnDemand
                - Interruptible
              bid:
                description: Raise the bid of a rental with one GPU to this, in dollars an hour without
                  the disk.
                type: number
                maximum: 128
                minimum: 0.001
              priority:
                description: Emergency has its own launch limit, and needs the fleet's Emergency condition.
                type: string
                enum:
                - Normal
                - Emergency
                default: Normal
              replaces:
                description: An instance to remove once this one is Ready.
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
              state:
                description: Running, Stopped or Destroyed. Destroyed is final once granted.
                type: string
                enum:
                - Running
                - Stopped
                - Destroyed
                default: Running
              reason:
                description: Why it is stopped or destroyed. Admission checks that the reason holds.
                type: string
                enum:
                - Unhealthy
                - Surplus
                - Replaced
                - OverLimit
                - Inactive
                - Interrupted
                - Override
              approvedBy:
                description: An approved Proposal for this removal, which lets an Inconclusive verdict
                  pass.
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
              restart:
                description: Set or change this to restart the worker.
                type: object
                properties:
                  at:
                    description: When it was asked for.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  reboot:
                    description: Reboot the container, and not only the daemons.
                    type: boolean
                    default: false
                  reconfigure:
                    description: Drain it first, and give it the fleet's present `worker`.
                    type: boolean
                required:
                - at
              holdUntil:
                description: The planner does not undo this edit before then, except as Unhealthy or OverLimit.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              vastId:
                description: An existing rental that this object mirrors or adopts. Only the operator
                  sets it.
                type: integer
                minimum: 1
                format: int64
            x-kubernetes-validations:
            - fieldPath: .reason
              message: 'give a reason to leave Running: Unhealthy, Surplus, Replaced, OverLimit, Inactive,
                Interrupted or Override'
              rule: self.state == 'Running' || has(self.reason)
            - fieldPath: .fleet
              message: 'an instance cannot move between fleets: release it, then adopt it'
              rule: '!has(self.fleet) || !has(oldSelf.fleet) || self.fleet == oldSelf.fleet'
            - fieldPath: .offerId
              message: 'offerId is immutable: create another VastInstance'
              rule: has(self.offerId) == has(oldSelf.offerId) && (!has(self.offerId) || self.offerId ==
                oldSelf.offerId)
            - fieldPath: .capacityType
              message: 'capacityType is immutable: create another VastInstance'
              rule: has(self.capacityType) == has(oldSelf.capacityType) && (!has(self.capacityType) ||
                self.capacityType == oldSelf.capacityType)
            - fieldPath: .priority
              message: 'priority is immutable: create another VastInstance'
              rule: has(self.priority) == has(oldSelf.priority) && (!has(self.priority) || self.priority
                == oldSelf.priority)
            - fieldPath: .replaces
              message: 'replaces is immutable: create another VastInstance'
              rule: has(self.replaces) == has(oldSelf.replaces) && (!has(self.replaces) || self.replaces
                == oldSelf.replaces)
            - fieldPath: .vastId
              message: 'vastId is immutable: create another VastInstance'
              rule: has(self.vastId) == has(oldSelf.vastId) && (!has(self.vastId) || self.vastId == oldSelf.vastId)
          status:
            description: The rental as vast.ai, the worker and Curio show it.
            type: object
            properties:
              observedGeneration:
                description: The generation of the spec that the operator last acted on.
                type: integer
                default: -1
                format: int64
              conditions:
                description: Conditions, as kstatus reads them.
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, as one constant word.
                      type: string
                    message:
                      description: Why, and what to do next.
                      type: string
                      default: ''
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    observedGeneration:
                      description: The generation of the spec that this condition describes.
                      type: integer
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              phase:
                description: Where it is in its life. Destroyed and Failed (it never rented) are final.
                type: string
                enum:
                - Pending
                - Loading
                - Fetching
                - Benchmarking
                - Ready
                - Draining
                - Stopped
                - Resuming
                - Interrupted
                - Offline
                - Destroying
                - Destroyed
                - Failed
                default: Pending
              progress:
                description: How far the phase has come, such as `62%`.
                type: string
              message:
                description: What it is doing or waiting for.
                type: string
              ownership:
                description: Managed by a fleet; Orphaned (ours, and its fleet is gone); Released from
                  its fleet by a person; or Foreign (not rented by this installation).
                type: string
                enum:
                - Managed
                - Orphaned
                - Released
                - Foreign
              vastId:
                description: vast.ai's instance id.
                type: integer
                format: int64
              accountId:
                description: The vast.ai account that holds it.
                type: integer
                format: int64
              label:
                description: Its label at vast.ai.
                type: string
              vastStatus:
                description: vast.ai's `actual_status`.
                type: string
              vastProgress:
                description: 'While it is not running: since when vast.ai has shown no change.'
                type: object
                properties:
                  digest:
                    description: A hash of vast.ai's status and status message.
                    type: string
                  since:
                    description: When a listing first showed that status and message.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - digest
                - since
              gpu:
                description: The GPUs, such as `2x RTX 4090`.
                type: string
              machine:
                description: The hardware, its price and the estimated rate.
                type: object
                properties:
                  offerId:
                    description: vast.ai's offer id.
                    type: integer
                    format: int64
                  machineId:
                    description: vast.ai's id of the physical machine.
                    type: integer
                    format: int64
                  gpuName:
                    description: The GPU model.
                    type: string
                  numGpus:
                    description: How many GPUs.
                    type: integer
                    format: int64
                  ramGib:
                    description: The rental's share of RAM.
                    type: integer
                    format: int64
                  cores:
                    description: Its share of vCPUs, if that was stated.
                    type: number
                  cpuName:
                    description: The CPU model, if that was stated.
                    type: string
                    maxLength: 64
                  diskGb:
                    description: The disk that is priced in.
                    type: number
                  country:
                    description: The two-letter code of its country.
                    type: string
                  verified:
                    description: 'Whether vast.ai had verified it when it was quoted. Absent: that was
                      not recorded.'
                    type: boolean
                  downloadMbps:
                    description: Download bandwidth in Mbit/s.
                    type: number
                    default: 0
                  downloadDollarsPerGb:
                    description: The price of incoming traffic.
                    type: number
                    default: 0
                  parametersGb:
                    description: 'What its launch downloads, in mode Cuzk. Absent: the 135 GiB of mode
                      Curio.'
                    type: number
                  dollarsPerHour:
                    description: GPU and disk, while it runs.
                    type: number
                  stoppedDollarsPerHour:
                    description: The disk alone.
                    type: number
                  proofsPerHour:
                    description: The estimated rate.
                    type: number
                  dollarsPerProof:
                    description: The estimated cost over the expected stay, with download and startup.
                    type: number
                  bid:
                    description: 'What is bid for its GPUs, in dollars an hour without the disk. Absent:
                      it is on demand.'
                    type: number
                  risk:
                    description: Set for a bid. `dollarsPerProof` includes it.
                    type: object
                    properties:
                      hoursBetweenInterruptions:
                        description: The mean time that it runs before one.
                        type: number
                      availability:
                        description: The share of the time in which it is counted on to prove, which leaves
                          a reserve.
                        type: number
                      dollarsPerProvingHour:
                        description: Pauses, restarts and successors, for each hour in which it proves.
                        type: number
                    required:
                    - hoursBetweenInterruptions
                    - availability
                    - dollarsPerProvingHour
                required:
                - machineId
                - gpuName
                - numGpus
                - ramGib
                - diskGb
                - dollarsPerHour
                - stoppedDollarsPerHour
                - proofsPerHour
                - dollarsPerProof
              proofsPerHour:
                description: 'Its capacity: measured, else benchmarked, else estimated. 0 if it cannot
                  be counted on.'
                type: number
                default: 0
              benchmarkProofsPerHour:
                description: The worker's own benchmark.
                type: number
              measuredProofsPerHour:
                description: Its rate while busy, by Curio's history or the gateway's clock.
                type: number
              proofs:
                description: 'The proofs that it has completed. Absent: nothing counts them.'
                type: object
                properties:
                  total:
                    description: Since the rental began.
                    type: integer
                    default: 0
                    format: int64
                  days:
                    description: The latest days that had any. Earlier ones are in the history.
                    type: array
                    items:
                      description: One UTC day.
                      type: object
                      properties:
                        day:
                          description: The day.
                          type: string
                          format: date
                        proofs:
                          description: The proofs that were completed on it.
                          type: integer
                          format: int64
                        busyHours:
                          description: The time that they take at the machine's full rate.
                          type: number
                      required:
                      - day
                      - proofs
                      - busyHours
                  countedAt:
                    description: The count is complete up to here. A count that has not moved is not written
                      again.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  gateway:
                    description: For each running process of the gateway, how much of its own count is
                      included.
                    type: object
                    additionalProperties:
                      type: integer
                      format: int64
                required:
                - countedAt
              dollarsPerHour:
                description: What it counts toward the spend cap.
                type: number
                default: 0
              dollarsPerProof:
                description: 'What a proof would cost at full load: dollarsPerHour over proofsPerHour.'
                type: number
              workerRevision:
                description: A hash of the `worker` that it was rented or last reconfigured with.
                type: string
              image:
                description: The image that it runs.
                type: string
              reconfiguredAt:
                description: When it was last given a new `worker` in place.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              refusedRevision:
                description: A `worker` that could not be handed to it in place, so that it is replaced.
                type: string
              cuzk:
                description: Set if it was rented in mode Cuzk.
                type: object
                properties:
                  proofs:
                    description: The kinds of proof that it was rented for.
                    type: array
                    items:
                      type: string
                      enum:
                      - PoRep
                      - Snap
                  ssh:
                    description: Tried in order. Empty until its worker has run, and while it is stopped.
                    type: array
                    items:
                      description: Where a rental's sshd answers.
                      type: object
                      properties:
                        host:
                          description: Its address, or that of vast.ai's proxy.
                          type: string
                        port:
                          description: The port.
                          type: integer
                          format: int64
                      required:
                      - host
                      - port
                required:
                - proofs
              drift:
                description: Why it is due for replacement.
                type: string
                enum:
                - WorkerChanged
                - Avoided
                - RuledOut
                - ContractEnds
                - TooDear
                - Deleted
                - CutOff
              waivedFilters:
                description: Filters that it already failed when the operator was upgraded. Each applies
                  once edited.
                type: array
                items:
                  type: string
              suspicion:
                description: Why it is due for a Diagnosis.
                type: string
                enum:
                - WrongHardware
                - Stopped
                - Offline
                - BootError
                - Exited
                - SlowToLoad
                - NoSsh
                - NoWorker
                - WorkerFailed
                - HeldBack
                - Crashed
                - Stalled
                - SlowToStart
                - NotRegistered
                - NotReady
                - FailingTasks
                - HoldsTasks
                - Slow
                - NotHealed
              suspicionChangedAt:
                description: When `suspicion` last changed.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              alerts:
                description: The alerts that have been raised and have not recovered.
                type: array
                items:
                  type: string
              undeliveredAlerts:
                description: Alerts that have not been delivered to the alert webhook yet.
                type: array
                items:
                  type: string
              grant:
                description: The newest edit that passed the gate.
                type: object
                properties:
                  sequence:
                    description: Rises with each grant, so that a newer one can be told from an older.
                    type: integer
                    format: int64
                  instance:
                    description: The VastInstance.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                  generation:
                    description: The generation of its spec that admission checked.
                    type: integer
                    format: int64
                  action:
                    description: What was allowed.
                    type: string
                    enum:
                    - Launch
                    - Resume
                    - Stop
                    - Destroy
                    - Restart
                    - Reboot
                    - Reconfigure
                    - Rebid
                  at:
                    description: When it was granted.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  priority:
                    description: The priority of a launch, which decides the launch limit that it counts
                      toward.
                    type: string
                    enum:
                    - Normal
                    - Emergency
                  quote:
                    description: The offer that a launch rents.
                    type: object
                    properties:
                      offerId:
                        description: vast.ai's offer id.
                        type: integer
                        format: int64
                      machineId:
                        description: vast.ai's id of the physical machine.
                        type: integer
                        format: int64
                      gpuName:
                        description: The GPU model.
                        type: string
                      numGpus:
                        description: How many GPUs.
                        type: integer
                        format: int64
                      ramGib:
                        description: The rental's share of RAM.
                        type: integer
                        format: int64
                      cores:
                        description: Its share of vCPUs, if that was stated.
                        type: number
                      cpuName:
                        description: The CPU model, if that was stated.
                        type: string
                        maxLength: 64
                      diskGb:
                        description: The disk that is priced in.
                        type: number
                      country:
                        description: The two-letter code of its country.
                        type: string
                      verified:
                        description: 'Whether vast.ai had verified it when it was quoted. Absent: that
                          was not recorded.'
                        type: boolean
                      downloadMbps:
                        description: Download bandwidth in Mbit/s.
                        type: number
                        default: 0
                      downloadDollarsPerGb:
                        description: The price of incoming traffic.
                        type: number
                        default: 0
                      parametersGb:
                        description: 'What its launch downloads, in mode Cuzk. Absent: the 135 GiB of
                          mode Curio.'
                        type: number
                      dollarsPerHour:
                        description: GPU and disk, while it runs.
                        type: number
                      stoppedDollarsPerHour:
                        description: The disk alone.
                        type: number
                      proofsPerHour:
                        description: The estimated rate.
                        type: number
                      dollarsPerProof:
                        description: The estimated cost over the expected stay, with download and startup.
                        type: number
                      bid:
                        description: 'What is bid for its GPUs, in dollars an hour without the disk. Absent:
                          it is on demand.'
                        type: number
                      risk:
                        description: Set for a bid. `dollarsPerProof` includes it.
                        type: object
                        properties:
                          hoursBetweenInterruptions:
                            description: The mean time that it runs before one.
                            type: number
                          availability:
                            description: The share of the time in which it is counted on to prove, which
                              leaves a reserve.
                            type: number
                          dollarsPerProvingHour:
                            description: Pauses, restarts and successors, for each hour in which it proves.
                            type: number
                        required:
                        - hoursBetweenInterruptions
                        - availability
                        - dollarsPerProvingHour
                    required:
                    - machineId
                    - gpuName
                    - numGpus
                    - ramGib
                    - diskGb
                    - dollarsPerHour
                    - stoppedDollarsPerHour
                    - proofsPerHour
                    - dollarsPerProof
                  bid:
                    description: The new price of a Rebid.
                    type: number
                  reason:
                    description: The reason that a removal was allowed for. A fleet's teardown has none.
                    type: string
                    enum:
                    - Unhealthy
                    - Surplus
                    - Replaced
                    - OverLimit
                    - Inactive
                    - Interrupted
                    - Override
                  diagnosis:
                    description: The Diagnosis that justified a removal.
                    type: string
                  doneAt:
                    description: When it was carried out or given up.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  void:
                    description: The launch surely rented nothing, so it does not count toward the launch
                      limit.
                    type: boolean
                    default: false
                  by:
                    description: Which program asked for it, such as planner. The history has the Kubernetes
                      user.
                    type: string
                  claimed:
                    description: '`by` and `why` are only what an annotation says.'
                    type: boolean
                  why:
                    description: Its reason, in words.
                    type: string
                  choice:
                    description: How a launch's offer ranked.
                    type: object
                    properties:
                      offerId:
                        description: The offer that was rented.
                        type: integer
                        format: int64
                      dollarsPerProof:
                        description: Its estimated cost of a proof.
                        type: number
                      rank:
                        description: 1 is the cheapest. A dearer offer is rented if its size fits the
                          fleet better.
                        type: integer
                        format: int64
                      of:
                        description: How many offers there were.
                        type: integer
                        format: int64
                      runnerUp:
                        description: The best of the others.
                        type: object
                        properties:
                          offerId:
                            description: vast.ai's offer id.
                            type: integer
                            format: int64
                          gpu:
                            description: Its GPUs.
                            type: string
                            maxLength: 64
                          dollarsPerHour:
                            description: Its price.
                            type: number
                          dollarsPerProof:
                            description: Its estimated cost of a proof.
                            type: number
                        required:
                        - gpu
                        - dollarsPerHour
                        - dollarsPerProof
                    required:
                    - dollarsPerProof
                    - rank
                    - of
                required:
                - sequence
                - instance
                - uid
                - generation
                - action
                - at
              grantedState:
                description: The state that the gate last granted.
                type: string
                enum:
                - Running
                - Stopped
                - Destroyed
                default: Running
              restart:
                description: The newest restart request that was granted.
                type: object
                properties:
                  at:
                    description: When it was asked for.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  reboot:
                    description: Reboot the container, and not only the daemons.
                    type: boolean
                    default: false
                  reconfigure:
                    description: Drain it first, and give it the fleet's present `worker`.
                    type: boolean
                required:
                - at
              diagnosis:
                description: The newest finished Diagnosis.
                type: object
                properties:
                  verdict:
                    description: Absent until the Diagnosis has finished.
                    type: string
                    enum:
                    - Healthy
                    - Starting
                    - Degraded
                    - Failed
                    - Unreachable
                    - Inconclusive
                  cause:
                    description: The cause as one constant word, such as OutOfMemory.
                    type: string
                  domain:
                    description: 'Where the fault lies, by comparison with other machines: in the Machine,
                      the Work, the Image, the Cluster, or the Operator''s own network.'
                    type: string
                    enum:
                    - Machine
                    - Work
                    - Image
                    - Cluster
                    - Operator
                  clusterSide:
                    description: The fault is in your cluster, so another machine would fail too.
                    type: boolean
                    default: false
                  remedy:
                    description: The lowest step of the repair ladder that can help.
                    type: string
                    enum:
                    - Restart
                    - Reboot
                    - Replace
                  summary:
                    description: One sentence on what was found.
                    type: string
                  name:
                    description: The Diagnosis.
                    type: string
                  vastId:
                    description: The rental that it examined.
                    type: integer
                    format: int64
                  observedAt:
                    description: When it began to gather evidence.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  finishedAt:
                    description: When it gave its verdict. Its age counts from here.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - name
                - vastId
                - observedAt
                - finishedAt
              verdict:
                description: The verdict of that Diagnosis, unless what has happened since has overtaken
                  it.
                type: string
                enum:
                - Healthy
                - Starting
                - Degraded
                - Failed
                - Unreachable
                - Inconclusive
              failure:
                description: The fault that it has, or that it was removed for.
                type: object
                properties:
                  cause:
                    description: The cause that the Diagnosis gave.
                    type: string
                  since:
                    description: When it was first found.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  clusterSide:
                    description: The fault is in your cluster.
                    type: boolean
                    default: false
                required:
                - cause
                - since
              troubledSince:
                description: When a fault was first found. It outlasts `failure`, until the machine has
                  proved stable.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              repair:
                description: The repair that was last tried.
                type: object
                properties:
                  step:
                    description: The step.
                    type: string
                    enum:
                    - Restart
                    - Reboot
                    - Replace
                  at:
                    description: When it was tried.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - step
                - at
              orphaned:
                description: It bears our label, and its fleet is gone. A fleet of that name takes it
                  back.
                type: boolean
                default: false
              sshKeyAttached:
                description: Whether the operator's key has been attached to it.
                type: boolean
                default: false
              ssh:
                description: Where `kubectl proving ssh` reaches it, while it runs in a fleet.
                type: array
                items:
                  description: Where a rental's sshd answers.
                  type: object
                  properties:
                    host:
                      description: Its address, or that of vast.ai's proxy.
                      type: string
                    port:
                      description: The port.
                      type: integer
                      format: int64
                  required:
                  - host
                  - port
              hostKey:
                description: The SSH host key, pinned at first contact.
                type: string
              hostKeyMayChange:
                description: Its container has just started again, so the next host key that it shows
                  is pinned.
                type: boolean
                default: false
              sentAt:
                description: When the create was sent. It is never sent again.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              rentedAt:
                description: When the rental began; absent until a listing has shown it.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              startedAt:
                description: Its last start, reboot or restart. A Diagnosis from before it cannot justify
                  a removal.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              everRan:
                description: Whether vast.ai has shown it running.
                type: boolean
                default: false
              readyAt:
                description: When it was first Ready.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              startingSince:
                description: Since when it has been up and not Ready. A wait for your cluster does not
                  count.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              inactiveSince:
                description: Since when vast.ai has not shown it running.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              unreachableSince:
                description: Since when SSH has failed.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              cordonedAt:
                description: When we cordoned it, so that Curio or the gateway gives it no more work.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              stoppedItself:
                description: Set from such a stop until its worker answers again.
                type: object
                properties:
                  at:
                    description: When the operator found it stopped.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  whileCutOff:
                    description: How many times in a row it has stopped while the operator ran and could
                      not reach it.
                    type: integer
                    default: 0
                    format: int64
                required:
                - at
              interruptions:
                description: Set once a bid has been interrupted.
                type: object
                properties:
                  count:
                    description: How many times.
                    type: integer
                    format: int64
                  since:
                    description: When the last one was first seen.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  endedAt:
                    description: 'When it ran again. Absent: it has not.'
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  pausedHours:
                    description: The length of those that have ended.
                    type: number
                    default: 0
                  minBid:
                    description: What vast.ai now asks, if that is more than its bid.
                    type: number
                required:
                - count
                - since
              resumeFailedAt:
                description: When a queued start was given up.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              endsAt:
                description: When its contract ends.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              finishedAt:
                description: When it became Destroyed or Failed.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
            default:
              observedGeneration: -1
              phase: Pending
              proofsPerHour: 0.0
              dollarsPerHour: 0.0
              grantedState: Running
              orphaned: false
              sshKeyAttached: false
              hostKeyMayChange: false
              everRan: false
        required:
        - spec
        x-kubernetes-validations:
        - message: 'metadata.name must have at most 63 characters: it is part of the rental''s label'
          rule: self.metadata.name.size() <= 63
        - message: 'spec.fleet is required: name the ProvingFleet to rent for'
          rule: has(self.spec.fleet) || has(self.spec.vastId) || (has(self.status) && has(self.status.vastId))
