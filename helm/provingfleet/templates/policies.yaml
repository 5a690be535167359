{{- /* Who may do what. The API server checks these itself, so they hold while the operator is down. */}}
{{- /* Its defaults are written out, so that a GitOps tool finds stored what was rendered. */}}
{{- $name := include "provingfleet.clusterName" . }}
{{- $account := print "system:serviceaccount:" .Release.Namespace ":provingfleet" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "provingfleet.metadata" (list . (print $name "-instances") "") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [provingfleet.io]
        apiVersions: ["*"]
        resources: [vastinstances]
        operations: [CREATE, UPDATE]
        scope: "*"
  variables:
    - name: edited
      expression: oldObject == null || object.spec != oldObject.spec
    - name: byOperator
      expression: >-
        request.userInfo.username in {{ prepend .Values.operator.usernames $account | toJson }}
  validations:
    - expression: >-
        !variables.edited || object.spec.?reason.orValue('') != 'Override'
        || authorizer.group('provingfleet.io').resource('vastinstances')
        .namespace(request.namespace).name(object.metadata.name).check('override').allowed()
      reason: Forbidden
      message: >-
        403 OverrideForbidden: an edit that leaves spec.reason as Override needs the RBAC verb
        override on vastinstances. Give another reason, or ask for the Role provingfleet-overrider.
    - expression: >-
        variables.byOperator || !has(object.spec.vastId)
        || (oldObject != null && object.spec.?vastId == oldObject.spec.?vastId)
      reason: Forbidden
      message: >-
        403 OperatorOnly: only the operator sets spec.vastId. It mirrors every rental of the
        account: take one into a fleet with kubectl proving adopt.
    # An approval is of one removal, so it may not be carried into another.
    - expression: >-
        variables.byOperator || !has(object.spec.approvedBy)
        || (oldObject != null && object.spec.?approvedBy == oldObject.spec.?approvedBy
        && (object.spec.state == 'Running' || (object.spec.state == oldObject.spec.state
        && object.spec.?reason == oldObject.spec.?reason)))
      reason: Forbidden
      message: >-
        403 OperatorOnly: only the operator sets spec.approvedBy, from an approved Proposal.
        Remove it from this edit.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "provingfleet.metadata" (list . (print $name "-proposals") "") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [provingfleet.io]
        apiVersions: ["*"]
        resources: [proposals]
        operations: [CREATE, UPDATE]
        scope: "*"
  validations:
    - expression: >-
        !object.spec.approved || (oldObject != null && oldObject.spec.approved)
        || authorizer.group('provingfleet.io').resource('proposals')
        .namespace(request.namespace).name(object.metadata.name).check('approve').allowed()
      reason: Forbidden
      message: >-
        403 ApprovalForbidden: setting spec.approved needs the RBAC verb approve on proposals.
        Ask someone who has the Role provingfleet-approver.
---
# Takes back what the operator's ClusterRole gives beyond its job.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "provingfleet.metadata" (list . (print $name "-operator") "") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [provingfleet.io]
        apiVersions: ["*"]
        resources: ["*/*"]
        operations: [CREATE, UPDATE, DELETE]
        scope: "*"
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == '{{ $account }}'
  validations:
    - expression: request.namespace == '{{ .Values.watchNamespace }}'
      reason: Forbidden
      message: "403 OtherNamespace: this operator writes only in {{ .Values.watchNamespace }}."
    - expression: >-
        request.resource.resource != 'provingfleets' || request.operation != 'UPDATE'
        || object.spec == oldObject.spec
      reason: Forbidden
      message: "403 FleetSpec: the operator never writes a fleet's spec."
{{- range list "instances" "proposals" "operator" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "provingfleet.metadata" (list $ (print $name "-" .) "") }}
spec:
  policyName: {{ $name }}-{{ . }}
  validationActions: [Deny]
  {{- if ne . "operator" }}
  matchResources:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ $.Values.watchNamespace | quote }}
  {{- end }}
{{- end }}
