# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: proposals.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: Proposal
    listKind: ProposalList
    plural: proposals
    singular: proposal
    categories:
    - proving
    shortNames:
    - prop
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
      priority: 1
    - name: Action
      type: string
      jsonPath: .spec.action
    - name: Target
      type: string
      jsonPath: .status.target
    - name: Outcome
      type: string
      jsonPath: .status.outcome
    - name: Rule
      type: string
      jsonPath: .status.rule
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Why
      type: string
      jsonPath: .spec.why
    - name: Model
      type: string
      jsonPath: .spec.model
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: One action of the advisor. The operator writes it as a spec edit, through admission.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: One action. Only `approved` may change.
            type: object
            properties:
              fleet:
                description: The fleet whose `advisor.mode` decides between a dry run and an edit.
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
              action:
                description: What to do.
                type: string
                enum:
                - Launch
                - Replace
                - Restart
                - Stop
                - Resume
                - Destroy
                - Note
                - Avoid
                - Alert
                - Tune
                - Explain
              why:
                description: The model's reasoning.
                type: string
                maxLength: 1000
                minLength: 1
              approved:
                description: Apply it, also in Suggest. Setting this needs the RBAC verb `approve`.
                type: boolean
                default: false
              target:
                description: The VastInstance to replace, restart, stop, resume or destroy.
                type: object
                properties:
                  name:
                    description: Its name.
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  uid:
                    description: Its UID.
                    type: string
                    maxLength: 64
                    minLength: 1
                  generation:
                    description: The generation of its spec. A later edit makes the Proposal Stale.
                    type: integer
                    minimum: 1
                    format: int64
                required:
                - name
                - uid
                - generation
              offerId:
                description: 'The offer that a launch or replacement rents. Absent: the best one.'
                type: integer
                minimum: 1
                format: int64
              priority:
                description: The priority of a launch. Emergency needs the fleet's Emergency condition.
                type: string
                enum:
                - Normal
                - Emergency
                default: Normal
              reason:
                description: The reason for a stop or destroy, which admission checks. It cannot be Override.
                type: string
                enum:
                - Unhealthy
                - Surplus
                - Replaced
                - OverLimit
                - Inactive
              reboot:
                description: Makes a restart reboot the container, and not only the daemons.
                type: boolean
                default: false
              hold:
                description: 'How long the planner leaves the edit alone: 3h at most.'
                type: string
                maxLength: 32
                x-kubernetes-validations:
                - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                  rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
              machineId:
                description: The machine to note or avoid.
                type: integer
                minimum: 1
                format: int64
              text:
                description: The note, the alert, or the cause that an Explain gives.
                type: string
                maxLength: 500
                minLength: 1
              severity:
                description: 'Of an alert, or of an Explain that follows none. Absent: Warning.'
                type: string
                enum:
                - Info
                - Warning
                - Critical
              explanation:
                description: The rest of an Explain.
                type: object
                properties:
                  alerts:
                    description: The names of the alerts that it follows. With none, it reports what no
                      alert covers.
                    type: array
                    items:
                      type: string
                      maxLength: 64
                    maxItems: 5
                  instance:
                    description: The VastInstance that is at fault.
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  quotes:
                    description: The evidence. The advisor has found each quote in what the model was
                      shown.
                    type: array
                    items:
                      description: Words that were found in a Diagnosis's evidence.
                      type: object
                      properties:
                        source:
                          description: The part of the evidence that holds them.
                          type: string
                          maxLength: 64
                        text:
                          description: The words.
                          type: string
                          maxLength: 300
                      required:
                      - source
                      - text
                    maxItems: 5
                  droppedQuotes:
                    description: How many of the model's quotes the evidence does not hold.
                    type: integer
                    default: 0
                    minimum: 0
                    format: int64
                  advice:
                    description: What a person should do.
                    type: string
                    maxLength: 500
                    minLength: 1
                required:
                - advice
              reading:
                description: The second opinion on the target's Diagnosis.
                type: object
                properties:
                  diagnosis:
                    description: The Diagnosis.
                    type: string
                    maxLength: 253
                  verdict:
                    description: The model's own opinion.
                    type: string
                    enum:
                    - Healthy
                    - Starting
                    - Degraded
                    - Failed
                    - Unreachable
                    - Inconclusive
                  summary:
                    description: Its explanation.
                    type: string
                    maxLength: 500
                  quotes:
                    description: Those of its quotes that the evidence holds.
                    type: array
                    items:
                      description: Words that were found in a Diagnosis's evidence.
                      type: object
                      properties:
                        source:
                          description: The part of the evidence that holds them.
                          type: string
                          maxLength: 64
                        text:
                          description: The words.
                          type: string
                          maxLength: 300
                      required:
                      - source
                      - text
                    maxItems: 5
                  droppedQuotes:
                    description: How many of its quotes the evidence does not hold.
                    type: integer
                    default: 0
                    minimum: 0
                    format: int64
                required:
                - diagnosis
                - verdict
                - summary
              tuning:
                description: The change to the fleet's spec that a Tune asks a person to make.
                type: object
                properties:
                  fleetUid:
                    description: The UID of the fleet that was simulated.
                    type: string
                    maxLength: 64
                    minLength: 1
                  fleetGeneration:
                    description: The generation of its spec. Any other edit makes the Proposal Stale.
                    type: integer
                    minimum: 1
                    format: int64
                  changes:
                    description: What to change.
                    type: array
                    items:
                      description: A new value for one field.
                      type: object
                      properties:
                        field:
                          description: Its path under the fleet's `spec`.
                          type: string
                          enum:
                          - limits.maxDollarsPerHour
                          - limits.maxDollarsPerDay
                          - limits.maxDollarsPerMonth
                          - limits.minInstances
                          - limits.maxInstances
                          - offers.maxDollarsPerHour
                          - offers.maxDollarsPerProof
                          - offers.maxDownloadDollarsPerGb
                          - offers.gpuNames
                          - offers.minVram
                          - offers.minRam
                          - offers.minCores
                          - offers.minDownloadMbps
                          - offers.minReliability
                          - offers.countries
                          - offers.excludeCountries
                          - offers.verified
                          - offers.capacityTypes
                          - offers.onDemandShare
                          - scaling.mode
                          - scaling.minProofsPerHour
                          - scaling.scaleDownAfter
                          - scaling.keepStoppedFor
                          - scaling.resumeLate
                          - scaling.replaceForSavings
                          maxLength: 64
                        value:
                          description: 'In JSON, where text needs no quotes: `0.95`, `256Gi`, `["RTX 4090"]`.
                            Absent: the field is removed, and so gets its default.'
                          type: string
                          maxLength: 1000
                      required:
                      - field
                    maxItems: 6
                    minItems: 1
                  provesLess:
                    description: The advisor says that the fleet would make fewer proofs. Without this,
                      that is refused.
                    type: boolean
                    default: false
                  simulated:
                    description: The figures, from which the saving is worked out.
                    type: object
                    properties:
                      span:
                        description: The simulated time of each run.
                        type: string
                        maxLength: 32
                        x-kubernetes-validations:
                        - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                            1d12h
                          rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                      demandFrom:
                        description: Record replays the fleet's own demand. Target is full load, for lack
                          of a record.
                        type: string
                        enum:
                        - Record
                        - Target
                      offers:
                        description: How many offers the simulated market had.
                        type: integer
                        minimum: 0
                        format: int64
                      seeds:
                        description: The result with each seed, from 0 up.
                        type: array
                        items:
                          description: Both specs, on the same machines and demand.
                          type: object
                          properties:
                            before:
                              description: The fleet's own spec.
                              type: object
                              properties:
                                dollars:
                                  description: All that it paid.
                                  type: number
                                  maximum: 1000000000.0
                                  minimum: 0
                                proofs:
                                  description: All that it proved.
                                  type: integer
                                  maximum: 1000000000
                                  minimum: 0
                                  format: int64
                                p95WaitMinutes:
                                  description: The wait that 95% of the proofs stayed within.
                                  type: number
                                  default: 0
                                  maximum: 1000000000.0
                                  minimum: 0
                              required:
                              - dollars
                              - proofs
                            after:
                              description: The changed spec.
                              type: object
                              properties:
                                dollars:
                                  description: All that it paid.
                                  type: number
                                  maximum: 1000000000.0
                                  minimum: 0
                                proofs:
                                  description: All that it proved.
                                  type: integer
                                  maximum: 1000000000
                                  minimum: 0
                                  format: int64
                                p95WaitMinutes:
                                  description: The wait that 95% of the proofs stayed within.
                                  type: number
                                  default: 0
                                  maximum: 1000000000.0
                                  minimum: 0
                              required:
                              - dollars
                              - proofs
                          required:
                          - before
                          - after
                        maxItems: 20
                        minItems: 3
                    required:
                    - span
                    - demandFrom
                    - offers
                    - seeds
                required:
                - fleetUid
                - fleetGeneration
                - changes
                - simulated
              expiresAfter:
                description: 'How long after its creation it may still be applied: 24h at most, or 7d
                  for a Tune.'
                type: string
                default: 1h
                maxLength: 32
                x-kubernetes-validations:
                - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                  rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
              model:
                description: The model that proposed it.
                type: string
                maxLength: 200
            required:
            - fleet
            - action
            - why
            x-kubernetes-validations:
            - fieldPath: .target
              message: target is required for Replace, Restart, Stop, Resume, Destroy
              rule: '!(self.action in [''Replace'', ''Restart'', ''Stop'', ''Resume'', ''Destroy'']) ||
                has(self.target)'
            - fieldPath: .reason
              message: reason is required for Stop, Destroy
              rule: '!(self.action in [''Stop'', ''Destroy'']) || has(self.reason)'
            - fieldPath: .tuning
              message: tuning is required for Tune, and for no other action
              rule: (self.action == 'Tune') == has(self.tuning)
            - fieldPath: .tuning
              message: 'tuning is immutable: only approved may change'
              rule: has(self.tuning) == has(oldSelf.tuning) && (!has(self.tuning) || self.tuning == oldSelf.tuning)
            - fieldPath: .machineId
              message: machineId is required for Note, Avoid
              rule: '!(self.action in [''Note'', ''Avoid'']) || has(self.machineId)'
            - fieldPath: .text
              message: text is required for Note, Alert
              rule: '!(self.action in [''Note'', ''Alert'']) || has(self.text)'
            - fieldPath: .explanation
              message: explanation is required for Explain
              rule: '!(self.action in [''Explain'']) || has(self.explanation)'
            - fieldPath: .severity
              message: 'severity is immutable: only approved may change'
              rule: has(self.severity) == has(oldSelf.severity) && (!has(self.severity) || self.severity
                == oldSelf.severity)
            - fieldPath: .explanation
              message: 'explanation is immutable: only approved may change'
              rule: has(self.explanation) == has(oldSelf.explanation) && (!has(self.explanation) || self.explanation
                == oldSelf.explanation)
            - fieldPath: .hold
              message: must be 3h or less
              rule: '!has(self.hold) || duration(self.hold.contains(''d'') ? ''%dms%s''.format([int(double(self.hold.split(''d'')[0])
                * 86400000.0 + 0.5), self.hold.split(''d'')[1]]) : self.hold) <= duration(''3h'')'
            - fieldPath: .expiresAfter
              message: must be from 1s to 24h, or to 168h for Tune
              rule: 'duration(self.expiresAfter.contains(''d'') ? ''%dms%s''.format([int(double(self.expiresAfter.split(''d'')[0])
                * 86400000.0 + 0.5), self.expiresAfter.split(''d'')[1]]) : self.expiresAfter) >= duration(''1s'')
                && duration(self.expiresAfter.contains(''d'') ? ''%dms%s''.format([int(double(self.expiresAfter.split(''d'')[0])
                * 86400000.0 + 0.5), self.expiresAfter.split(''d'')[1]]) : self.expiresAfter) <= duration(self.action
                == ''Tune'' ? ''168h'' : ''24h'')'
            - fieldPath: .fleet
              message: 'fleet is immutable: only approved may change'
              rule: has(self.fleet) == has(oldSelf.fleet) && (!has(self.fleet) || self.fleet == oldSelf.fleet)
            - fieldPath: .action
              message: 'action is immutable: only approved may change'
              rule: has(self.action) == has(oldSelf.action) && (!has(self.action) || self.action == oldSelf.action)
            - fieldPath: .why
              message: 'why is immutable: only approved may change'
              rule: has(self.why) == has(oldSelf.why) && (!has(self.why) || self.why == oldSelf.why)
            - fieldPath: .target
              message: 'target is immutable: only approved may change'
              rule: has(self.target) == has(oldSelf.target) && (!has(self.target) || self.target == oldSelf.target)
            - fieldPath: .offerId
              message: 'offerId is immutable: only approved may change'
              rule: has(self.offerId) == has(oldSelf.offerId) && (!has(self.offerId) || self.offerId ==
                oldSelf.offerId)
            - fieldPath: .priority
              message: 'priority is immutable: only approved may change'
              rule: has(self.priority) == has(oldSelf.priority) && (!has(self.priority) || self.priority
                == oldSelf.priority)
            - fieldPath: .reason
              message: 'reason is immutable: only approved may change'
              rule: has(self.reason) == has(oldSelf.reason) && (!has(self.reason) || self.reason == oldSelf.reason)
            - fieldPath: .reboot
              message: 'reboot is immutable: only approved may change'
              rule: has(self.reboot) == has(oldSelf.reboot) && (!has(self.reboot) || self.reboot == oldSelf.reboot)
            - fieldPath: .hold
              message: 'hold is immutable: only approved may change'
              rule: has(self.hold) == has(oldSelf.hold) && (!has(self.hold) || self.hold == oldSelf.hold)
            - fieldPath: .machineId
              message: 'machineId is immutable: only approved may change'
              rule: has(self.machineId) == has(oldSelf.machineId) && (!has(self.machineId) || self.machineId
                == oldSelf.machineId)
            - fieldPath: .text
              message: 'text is immutable: only approved may change'
              rule: has(self.text) == has(oldSelf.text) && (!has(self.text) || self.text == oldSelf.text)
            - fieldPath: .reading
              message: 'reading is immutable: only approved may change'
              rule: has(self.reading) == has(oldSelf.reading) && (!has(self.reading) || self.reading ==
                oldSelf.reading)
            - fieldPath: .expiresAfter
              message: 'expiresAfter is immutable: only approved may change'
              rule: has(self.expiresAfter) == has(oldSelf.expiresAfter) && (!has(self.expiresAfter) ||
                self.expiresAfter == oldSelf.expiresAfter)
            - fieldPath: .model
              message: 'model is immutable: only approved may change'
              rule: has(self.model) == has(oldSelf.model) && (!has(self.model) || self.model == oldSelf.model)
          status:
            description: What became of it. Only the operator writes it.
            type: object
            properties:
              outcome:
                description: Applying, Applied, Suggested (it waits for approval), Refused, Expired or
                  Stale.
                type: string
                enum:
                - Applying
                - Applied
                - Suggested
                - Refused
                - Expired
                - Stale
              code:
                description: The code of a refusal, such as 428.
                type: integer
                format: int64
              rule:
                description: The rule that refused it, such as DiagnosisRequired.
                type: string
              message:
                description: What was done, or why not.
                type: string
              instance:
                description: The VastInstance that was made or edited.
                type: string
              target:
                description: What it is about, for display.
                type: string
              flags:
                description: The risks of a Tune, such as RaisedCap or LooserTrust, which its approver
                  must accept.
                type: array
                items:
                  type: string
              decidedAt:
                description: When the outcome was set.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              observedGeneration:
                description: The generation that the outcome is for. Approval makes a new one, which is
                  checked again.
                type: integer
                format: int64
            default: {}
        required:
        - spec
        x-kubernetes-validations:
        - message: 'metadata.name must have at most 63 characters: a VastInstance may be named after it'
          rule: self.metadata.name.size() <= 63
