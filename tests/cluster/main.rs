//! The binary against a real API server. One file for each behaviour, over the harness in `scene`.
//!
//! Most tests share one control plane. Each has a namespace, an operator and a user of its own,
//! so that the audit log tells its requests from the others'.

mod rest;
mod scene;
mod stage;

mod agreement_property;
mod availability;
mod awake;
mod budget;
mod cache;
mod canaries;
mod chains;
mod chart;
mod cli_cluster;
mod cli_fleet;
mod cli_language;
mod cli_offline;
mod cli_pipeline;
mod cli_workload;
mod connecting;
mod dashboard_cache;
mod dashboard_page;
mod dashboard_rollouts;
mod dashboard_truth;
mod deleting;
mod drop_in;
mod editing_property;
mod edits;
mod errors;
mod examples;
mod expressions;
mod fairness;
mod faults;
mod garbage;
mod health;
#[cfg(target_os = "linux")]
mod image;
mod install;
mod integrations;
mod kinds;
mod kinds_at_work;
mod kro;
mod life;
mod limits;
mod lineage;
mod loops;
mod manual_commands;
mod manual_links;
mod migrate;
mod observability;
mod oldest;
mod one_file;
mod ordered_deletion;
mod other_clusters;
mod other_namespaces;
mod ownership;
mod page;
mod passwords;
mod reads;
mod real_chains;
mod releases;
mod restoring;
mod retention;
mod revisions;
mod rollouts;
mod runs;
mod secrets;
mod selection;
mod settling;
mod settling_property;
mod stages;
mod takeover;
mod tenancy;

mod type_checks;
mod upgrade;
mod validation;
mod web_service;
mod writes;
mod ytt;
mod ytt_service;
