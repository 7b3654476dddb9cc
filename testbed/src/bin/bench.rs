//! Measures what a large index, shared by many releases, costs the operator. It reads /proc, so it needs Linux.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use testbed::{Chart, ChartServer, ControlPlane, Operator, wait_until};

const KIND: &str = "HelmRelease.landfall.dev";
const TARGET_MIB: u64 = 50;
const VERSIONS_PER_CHART: usize = 200;

/// Lands the same releases from a small index and from a large one, and compares the operator's peak memory
#[derive(Parser)]
struct Args {
    /// The landfall binary
    #[arg(long, value_name = "PATH")]
    operator: PathBuf,
    /// The size of the large index
    #[arg(long, value_name = "MB", default_value_t = 100)]
    index_mb: usize,
    /// How many releases share it
    #[arg(long, value_name = "COUNT", default_value_t = 50)]
    releases: usize,
}

struct Measured {
    peak_kib: u64,
    downloads: usize,
    conditional: usize,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let cluster = ControlPlane::start();
    cluster.install_crd(&cluster.program(&args.operator).arg("crd").run());
    let small = measure(&cluster, &args, "small", 0);
    let large = measure(&cluster, &args, "large", args.index_mb * 1_000_000);

    let added_mib = large.peak_kib.saturating_sub(small.peak_kib).div_ceil(1024);
    println!("An index of {} MB, shared by {} releases", args.index_mb, args.releases);
    println!("  downloads:             {} (target: 1)", large.downloads);
    println!("  conditional requests:  {}", large.conditional);
    println!(
        "  peak memory:           {} MiB; {} MiB with a small index",
        large.peak_kib / 1024,
        small.peak_kib / 1024
    );
    println!("  added by the index:    {added_mib} MiB (target: at most {TARGET_MIB})");
    if large.downloads == 1 && added_mib <= TARGET_MIB { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Lands every release on a new operator, and then has one of them ask the source again.
fn measure(cluster: &ControlPlane, args: &Args, namespace: &str, index_bytes: usize) -> Measured {
    let charts = ChartServer::start();
    let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }}";
    let archive = Chart::new("chart-0", "1.0.0").file("templates/object.yaml", object).archive();
    charts.serve("index.yaml", index(index_bytes, &format!("{:x}", Sha256::digest(&archive))));
    charts.serve("charts/stable/chart-0-1.0.0.tgz", archive);
    cluster.create_namespace(namespace);
    let operator = Operator::start(&args.operator, &cluster.kubeconfig(), &["--namespace", namespace]);

    let api = cluster.api();
    let spec = json!({"chart": {"repository": charts.url(), "name": "chart-0", "version": "~1.0"}});
    for number in 0..args.releases {
        let metadata = json!({"name": format!("web-{number}")});
        let release =
            json!({"apiVersion": "landfall.dev/v1", "kind": "HelmRelease", "metadata": metadata, "spec": spec});
        api.apply(namespace, &release);
    }
    let wait = |number: usize, what: &str, test: fn(&Value) -> bool| {
        wait_until(what, || api.get(KIND, namespace, &format!("web-{number}")).filter(|found| test(&found["status"])));
    };
    for number in 0..args.releases {
        wait(number, "a release to land", |status| status["applied"].is_object());
    }
    api.patch(KIND, namespace, "web-0", &json!({"metadata": {"annotations": {"landfall.dev/reconcile": "now"}}}));
    wait(0, "the source to be asked again", |status| status["lastHandledReconcile"] == "now");

    let status = fs::read_to_string(format!("/proc/{}/status", operator.id())).expect("read the operator's status");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    Measured {
        peak_kib: peak.expect("the kernel reports VmHWM"),
        downloads: charts.count("/index.yaml", 200),
        conditional: charts.count("/index.yaml", 304),
    }
}

/// At least `bytes` long, with entries such as `helm repo index` writes.
fn index(bytes: usize, digest: &str) -> String {
    let mut text = "apiVersion: v1\nentries:\n".to_owned();
    for chart in 0.. {
        writeln!(text, "  chart-{chart}:").expect("write to a string");
        for minor in (0..VERSIONS_PER_CHART).rev() {
            write!(
                text,
                "  - annotations:
      category: Infrastructure
      licenses: Apache-2.0
    apiVersion: v2
    appVersion: 2.{minor}.0
    created: \"2025-01-02T03:04:05.678901234Z\"
    dependencies:
    - name: common
      repository: https://charts.example.com
      version: 2.x.x
    description: A web server, with a description that is as long as those in public
      repositories tend to be.
    digest: {digest}
    home: https://example.com/chart-{chart}
    keywords:
    - http
    - web
    maintainers:
    - email: charts@example.com
      name: Example
    name: chart-{chart}
    urls:
    - charts/stable/chart-{chart}-1.{minor}.0.tgz
    version: 1.{minor}.0
"
            )
            .expect("write to a string");
        }
        if text.len() >= bytes {
            break;
        }
    }
    text
}
