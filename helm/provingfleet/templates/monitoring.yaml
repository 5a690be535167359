{{- define "provingfleet.monitoringLabels" -}}
{{- $own := dict "app.kubernetes.io/name" "provingfleet" "app.kubernetes.io/instance" .Release.Name -}}
{{- toYaml (merge (dict) (.Values.monitoring.labels | default dict) $own) -}}
{{- end -}}
{{- if .Values.monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: provingfleet
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "provingfleet.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: provingfleet
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [gateway]}
  endpoints:
    - port: http
      path: /metrics
{{- if (include "provingfleet.gateway" . | fromYaml).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: provingfleet-gateway
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "provingfleet.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "provingfleet.selector" "gateway" | nindent 6 }}
  endpoints:
    - port: status
      path: /metrics
{{- end }}
{{- end }}
{{- if .Values.monitoring.rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: provingfleet
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "provingfleet.monitoringLabels" . | nindent 4 }}
spec:
  {{- $scoped := printf "namespace=%q" .Release.Namespace }}
  {{- $files := list "files/rules.yaml" }}
  {{- if (include "provingfleet.gateway" . | fromYaml).enabled }}
  {{- $files = append $files "files/gateway-rules.yaml" }}
  {{- end }}
  groups:
    {{- range $files }}
    {{- ($.Files.Get . | replace `namespace!=""` $scoped | fromYaml).groups | toYaml | nindent 4 }}
    {{- end }}
{{- end }}
{{- if .Values.monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: provingfleet-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- $labels := include "provingfleet.monitoringLabels" . | fromYaml }}
    {{- toYaml (merge $labels (dict "grafana_dashboard" "1")) | nindent 4 }}
data:
  provingfleet.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
