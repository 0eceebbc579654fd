#@data/values
---
team: payments
