{{- $gateway := include "provingfleet.gateway" . | fromYaml }}
{{- if $gateway.enabled }}
{{- $service := $gateway.service }}
{{- $outside := or (ne $service.type "ClusterIP") $service.externalIPs }}
{{- if and $outside (not $gateway.clients.cidrs) }}
{{- fail "gateway.service opens the gateway outside the cluster, and it has no login: set gateway.clients.cidrs to the addresses of your Curio nodes" }}
{{- end }}
{{- if and $service.nodePort (eq $service.type "ClusterIP") }}
{{- fail "gateway.service.nodePort needs gateway.service.type NodePort or LoadBalancer" }}
{{- end -}}
apiVersion: v1
kind: Service
{{ include "provingfleet.metadata" (list . "provingfleet-gateway" .Release.Namespace) }}
    app.kubernetes.io/component: gateway
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  {{- if $outside }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy }}
  {{- end }}
  {{- with $service.externalIPs }}
  externalIPs: {{ toJson . }}
  {{- end }}
  {{- if eq $service.type "LoadBalancer" }}
  loadBalancerSourceRanges: {{ toJson $gateway.clients.cidrs }}
  {{- with $service.loadBalancerClass }}
  loadBalancerClass: {{ quote . }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "provingfleet.selector" "gateway" | nindent 4 }}
  ports:
    - name: grpc
      port: 9820
      targetPort: grpc
      {{- with $service.nodePort }}
      nodePort: {{ int . }}
      {{- end }}
---
# The operator and Prometheus read every pod, also one that only finishes its calls.
apiVersion: v1
kind: Service
{{ include "provingfleet.metadata" (list . "provingfleet-gateway-pods" .Release.Namespace) }}
    app.kubernetes.io/component: gateway
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "provingfleet.selector" "gateway" | nindent 4 }}
  ports:
    - {name: status, port: 9821, targetPort: http}
{{- if $gateway.networkPolicy.enabled }}
{{- $clients := $gateway.clients.peers }}
{{- range $gateway.clients.cidrs }}
{{- $clients = append $clients (dict "ipBlock" (dict "cidr" .)) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "provingfleet.metadata" (list . "provingfleet-gateway" .Release.Namespace) }}
spec:
  podSelector:
    matchLabels:
      {{- include "provingfleet.selector" "gateway" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- /* A rule with no peer would admit everyone. */}}
    {{- with $clients }}
    - ports:
        - {port: 9820, protocol: TCP}
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    - ports:
        - {port: 9821, protocol: TCP}
      from:
        - podSelector:
            matchLabels:
              {{- include "provingfleet.selector" "operator" | nindent 14 }}
        {{- with $gateway.networkPolicy.readers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
