apiVersion: v2
name: platen
description: A supply-chain operator that writes only when something would really change
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
