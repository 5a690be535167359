apiVersion: v2
name: provingfleet
description: Holds a Filecoin proving capacity on rented vast.ai GPUs
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [filecoin, curio, vast.ai, gpu, operator]
