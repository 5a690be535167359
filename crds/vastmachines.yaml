# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vastmachines.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: VastMachine
    listKind: VastMachineList
    plural: vastmachines
    singular: vastmachine
    categories:
    - proving
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Machine
      type: integer
      jsonPath: .spec.machineId
    - name: Avoid
      type: boolean
      jsonPath: .spec.avoid
    - name: GPU
      type: string
      jsonPath: .status.measurement.gpuName
    - name: Proofs/h
      type: number
      jsonPath: .status.measurement.proofsPerHour
    - name: Failure
      type: string
      jsonPath: .status.failures[0].cause
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Note
      type: string
      jsonPath: .spec.notes[0]
    schema:
      openAPIV3Schema:
        description: Notes, measurements and failures of one vast.ai machine.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What people, Git and the advisor say about the machine.
            type: object
            properties:
              machineId:
                description: vast.ai's `machine_id`.
                type: integer
                minimum: 1
                format: int64
              avoid:
                description: Never rent it, and replace what runs on it.
                type: boolean
                default: false
              notes:
                description: Remarks for people and the advisor.
                type: array
                items:
                  type: string
                  maxLength: 500
                maxItems: 20
            required:
            - machineId
            x-kubernetes-validations:
            - fieldPath: .machineId
              message: machineId is immutable
              rule: self.machineId == oldSelf.machineId
          status:
            description: What the operator has seen of it. Entries expire.
            type: object
            properties:
              measurement:
                description: Its newest rate.
                type: object
                properties:
                  gpuName:
                    description: The GPU model.
                    type: string
                  numGpus:
                    description: How many GPUs the slice had.
                    type: integer
                    format: int64
                  ramGib:
                    description: Its share of RAM.
                    type: integer
                    format: int64
                  cores:
                    description: Its share of vCPUs, if that was stated.
                    type: number
                  cpuName:
                    description: The CPU model, if that was stated.
                    type: string
                    maxLength: 64
                  proofsPerHour:
                    description: Its rate while busy, or else its benchmark.
                    type: number
                  at:
                    description: When it was measured.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - gpuName
                - numGpus
                - ramGib
                - proofsPerHour
                - at
              failures:
                description: Its recent failures.
                type: array
                items:
                  description: A rental that vanished or was removed for a fault, and the ban on its machine.
                  type: object
                  properties:
                    vastId:
                      description: The rental.
                      type: integer
                      format: int64
                    cause:
                      description: The Diagnosis's cause, or Vanished if the rental ended unasked.
                      type: string
                    at:
                      description: When it was found.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    until:
                      description: The planner does not rent the machine until then.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    fleet:
                      description: The fleet that rented it.
                      type: string
                    workerRevision:
                      description: A hash of the `worker` that it ran.
                      type: string
                    inDoubt:
                      description: The fault may lie elsewhere, so the ban is short, and a change of `worker`
                        lifts it.
                      type: boolean
                    confirmed:
                      description: It failed again while other machines did well, so nothing shortens
                        the ban.
                      type: boolean
                  required:
                  - vastId
                  - cause
                  - at
                  - until
              bids:
                description: How its latest bids fared. An interruption is no failure.
                type: array
                items:
                  description: How one bid fared on the machine.
                  type: object
                  properties:
                    vastId:
                      description: The rental.
                      type: integer
                      format: int64
                    at:
                      description: When this was last brought up to date.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    hours:
                      description: How long it held the GPU. 0 if the bid lost at once.
                      type: number
                    interruptions:
                      description: How many times it lost the GPU.
                      type: integer
                      default: 0
                      format: int64
                    pausedHours:
                      description: How long it was waited for.
                      type: number
                      default: 0
                    givenUp:
                      description: It ended during an interruption.
                      type: boolean
                      default: false
                    stopped:
                      description: We had stopped it at that time.
                      type: boolean
                      default: false
                    stoppedHours:
                      description: How long we had kept it stopped by then.
                      type: number
                      default: 0
                  required:
                  - vastId
                  - at
                  - hours
            default: {}
        required:
        - spec
