{{/* Cluster-wide objects bear the watched namespace, so that two releases cannot share one. */}}
{{- define "provingfleet.clusterName" -}}
provingfleet-{{ .Values.watchNamespace }}
{{- end }}

{{- define "provingfleet.labels" -}}
app.kubernetes.io/name: provingfleet
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes a component's name. */}}
{{- define "provingfleet.selector" -}}
app.kubernetes.io/name: provingfleet
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root, a name, and a namespace or "". */}}
{{- define "provingfleet.metadata" -}}
metadata:
  name: {{ index . 1 | quote }}
  {{- with index . 2 }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "provingfleet.labels" (index . 0) | nindent 4 }}
{{- end }}

{{/* Takes the root, a name, a namespace ("" for a ClusterRole) and the subjects. */}}
{{- define "provingfleet.binding" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty (index . 2)) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "provingfleet.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ index . 1 | quote }}
subjects:
  {{- index . 3 | toYaml | nindent 2 }}
{{- end }}

{{- define "provingfleet.readRule" -}}
- apiGroups: [provingfleet.io]
  resources: [provingfleets, ledgers, vastinstances, diagnoses, proposals, vastmachines]
  verbs: [get, list, watch]
{{- end }}

{{/* Takes a map of variables. An empty one is left to the program's own default. */}}
{{- define "provingfleet.env" -}}
{{- range $name, $value := . }}
{{- if $value }}
- name: {{ $name }}
  value: {{ $value | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/* A number as text, so that 0 is passed on and null is not. */}}
{{- define "provingfleet.number" -}}
{{- if not (kindIs "invalid" .) }}{{ . }}{{ end }}
{{- end }}

{{/* What all pods share. Takes the root and the component's values. */}}
{{- define "provingfleet.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with (index . 0).Values.image.pullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick (index . 1) "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What all containers share. Takes the root and the component's values. */}}
{{- define "provingfleet.container" -}}
{{- $root := index . 0 -}}
image: "{{ $root.Values.image.repository }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}"
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml (index . 1).resources | nindent 2 }}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  failureThreshold: 90
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{/*
The gateway's values, as YAML. `helm upgrade --reuse-values` hides the defaults of values.yaml that
the installed chart lacked, so they come from a generated copy.
*/}}
{{- define "provingfleet.gateway" -}}
{{- $given := .Values.gateway | default dict }}
{{- $defaults := .Files.Get "files/gateway-defaults.yaml" | fromYaml }}
{{- if hasKey $given "resources" }}
{{- $defaults = omit $defaults "resources" }}
{{- end }}
{{- mergeOverwrite $defaults $given | toYaml }}
{{- end }}

{{/* Takes a duration, such as 1h30m. */}}
{{- define "provingfleet.seconds" -}}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400 }}
{{- $seconds := 0 }}
{{- range regexFindAll "[0-9.]+[a-z]+" . -1 }}
{{- $unit := regexFind "[a-z]+" . }}
{{- $seconds = addf $seconds (mulf (trimSuffix $unit .) (get $units $unit)) }}
{{- end }}
{{- ceil $seconds | int64 }}
{{- end }}
