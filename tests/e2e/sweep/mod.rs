//! The fault sweep: every fault at every write of every scenario, each run compared with a clean one.
//!
//! `LANDFALL_SWEEP` chooses the points: a seed for a sample (by default 1), `all`, or text that a point's name has.

mod run;
mod scenarios;
mod witness;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex};

use ::testbed::ControlPlane;

use self::run::{Fault, Reference};
use self::scenarios::{SCENARIOS, Scenario};
use crate::support::{World, with_crd};

const FAULTS: [Fault; 10] = [
    Fault::KilledBefore,
    Fault::KilledAfter,
    Fault::ReplyLost,
    Fault::Reply(401),
    Fault::Reply(409),
    Fault::Reply(429),
    Fault::Reply(500),
    Fault::StaleWatches,
    Fault::DroppedEvents,
    Fault::ExpiredWatches,
];
/// Restarts take seconds and cannot run side by side, so they strike at every so many writes to the release.
const RESTART_EVERY: usize = 6;

static REFERENCES: LazyLock<Vec<Reference>> = LazyLock::new(|| {
    std::thread::scope(|threads| {
        let runs: Vec<_> = SCENARIOS.iter().map(|scenario| threads.spawn(|| run::clean(scenario))).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    })
});

#[derive(Clone, Copy)]
struct Point {
    scenario: &'static Scenario,
    reference: &'static Reference,
    at: usize,
    fault: Fault,
}

impl Point {
    fn name(&self) -> String {
        format!(
            "{} {:?} at write {} ({})",
            self.scenario.name,
            self.fault,
            self.at,
            self.reference.writes[self.at].what.trim_end()
        )
    }
}

/// The sample has `share` points for each fault, spread over the scenarios.
fn points(faults: &[Fault], every: usize, share: usize) -> Vec<Point> {
    let choice = std::env::var("LANDFALL_SWEEP").unwrap_or_else(|_| "1".into());
    let mut random = choice.parse().ok().map(fastrand::Rng::with_seed);
    let mut chosen = Vec::new();
    for &fault in faults {
        let of_scenario = |(scenario, reference): (&'static Scenario, &'static Reference)| {
            let is_due = move |at: &usize| fault != Fault::ServersRestarted || !reference.writes[*at].is_report();
            (0..reference.writes.len()).filter(is_due).step_by(every).map(move |at| Point {
                scenario,
                reference,
                at,
                fault,
            })
        };
        let all: Vec<_> = SCENARIOS.iter().zip(REFERENCES.iter()).flat_map(of_scenario).collect();
        match &mut random {
            Some(random) => chosen.extend(random.choose_multiple(all, share)),
            None => chosen.extend(all.into_iter().filter(|point| choice == "all" || point.name().contains(&choice))),
        }
    }
    chosen
}

fn sweep(title: &str, points: &[Point], side_by_side: usize, world: impl Fn() -> World + Sync) {
    let (queue, results) = (Mutex::new(points.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|threads| {
        for _ in 0..side_by_side {
            threads.spawn(|| {
                while let Some(point @ &Point { scenario, reference, at, fault }) = next() {
                    let run = || {
                        catch_unwind(AssertUnwindSafe(|| run::faulty(&world(), scenario, reference, at, fault))).ok()
                    };
                    // A write that did not come up is given a second chance.
                    let result = run().and_then(|has_struck| if has_struck { Some(true) } else { run() });
                    if result != Some(true) {
                        println!("{}: {}", if result.is_none() { "VIOLATION" } else { "not reached" }, point.name());
                    }
                    results.lock().unwrap().push(result);
                }
            });
        }
    });
    let results = results.into_inner().unwrap();
    let count = |result| results.iter().filter(|other| **other == result).count();
    println!("{title}: {} fault points, {} not reached, {} violations", results.len(), count(Some(false)), count(None));
    assert_eq!(count(None), 0, "see the lines above that start with VIOLATION");
    assert!(count(Some(false)) <= results.len() / 2, "too few faults struck");
}

#[test]
fn no_fault_at_any_write_leads_to_a_false_claim_or_another_end() {
    sweep("writes and watches", &points(&FAULTS, 1, 3), 10, || World::new("sweep"));
}

#[test]
fn no_restart_of_the_api_server_and_etcd_does_either() {
    static OWN: LazyLock<ControlPlane> = LazyLock::new(|| with_crd(ControlPlane::start()));
    sweep("restarts", &points(&[Fault::ServersRestarted], RESTART_EVERY, 2), 1, || {
        World::on(&OWN, "restart", |_| Vec::new())
    });
}
