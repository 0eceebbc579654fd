apiVersion: v2
name: platen
description: A supply-chain operator that writes only when something would really change
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
