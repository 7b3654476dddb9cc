//! No secret, old or new, shows in a plan or in what the operator tells about one.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::handover::config_map_template;
use crate::support::{World, sample_chart};

const OLD: &str = "Old_marker!7f3a";
const NEW: &str = "New_marker!91bc";

/// A world whose sample chart puts `password` into a Secret, and into a ConfigMap in several forms.
fn world_with_password(name: &str) -> World {
    let world = World::new(name);
    let data = [
        ("plain", ".Values.password"),
        ("encoded", "b64enc .Values.password"),
        ("url", r#"printf "postgres://app:%s@db" .Values.password"#),
        ("basic", r#"printf "user:%s" .Values.password | b64enc"#),
    ];
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {word: '{{ .Values.password }}'}}";
    let chart = sample_chart().file("templates/forms.yaml", config_map_template("forms", &data));
    world.charts.publish(&chart.file("templates/secret.yaml", secret));
    world
}

fn from_secret() -> Value {
    json!([{"name": "password", "valueFrom": {"kind": "Secret", "name": "db", "key": "password"}}])
}

/// Checks status, Events, log and each form of the plan of `web`. The plan must exit with `code`.
#[track_caller]
fn assert_nothing_tells(world: &World, secrets: &[&str], code: i32) {
    let web = world.release("web");
    let mut told = vec![web.status().to_string(), json!(web.events()).to_string(), world.operator.log()];
    for args in [&[][..], &["--output=json"], &["--output=markdown"]] {
        let plan = world.plan_of("web", args);
        assert_eq!(plan.code, Some(code), "{plan:?}");
        assert!(code == 1 || plan.stdout.contains("web-forms"), "{plan:?}");
        told.extend([plan.stdout, plan.stderr]);
    }
    for secret in secrets {
        let forms =
            [(*secret).to_owned(), BASE64_STANDARD.encode(secret), BASE64_STANDARD.encode(format!("user:{secret}"))];
        for (text, form) in told.iter().flat_map(|text| forms.iter().map(move |form| (text, form))) {
            assert!(!text.replace('\\', "").contains(form), "{form} is in {text}");
        }
    }
}

#[test]
fn a_changed_password_shows_neither_as_it_was_nor_as_it_will_be() {
    let world = world_with_password("rotated");
    world.apply_secret("db", &json!({"password": OLD}));
    let web = world.apply("web", &json!({"set": from_secret()}));
    web.wait_ready();
    web.apply(&json!({"set": from_secret(), "approval": "Manual"})).wait_ready();

    world.operator.kill();
    world.apply_secret("db", &json!({"password": NEW}));
    world.operator.restart();

    assert!(web.wait_plan().mentions("password"));
    assert_nothing_tells(&world, &[OLD, NEW], 2);
}

#[test]
fn a_password_stays_masked_in_the_plan_that_stops_using_its_secret() {
    let world = world_with_password("unreferenced");
    world.apply_secret("db", &json!({"password": OLD}));
    let web = world.apply("web", &json!({"set": from_secret()}));
    web.wait_ready();

    web.apply(&json!({"values": {"password": "none"}, "approval": "Manual"})).wait_plan();

    assert_nothing_tells(&world, &[OLD], 2);
}

#[test]
fn the_password_that_helm_was_given_is_masked_when_a_secret_takes_its_place() {
    let world = world_with_password("replaced-word");
    world.helm_deploy(World::helm3, "web", &json!({"password": OLD})).run();
    world.apply_secret("db", &json!({"values.yaml": format!("password: {NEW}")}));

    world.apply("web", &json!({"valuesFrom": [{"kind": "Secret", "name": "db"}]})).wait_plan();

    assert_nothing_tells(&world, &[OLD, NEW], 2);
}

#[test]
fn a_refusal_tells_neither_the_deployed_password_nor_the_next() {
    let world = world_with_password("refused");
    world.apply_secret("db", &json!({"password": OLD}));
    let web = world.apply("web", &json!({"set": from_secret()}));
    web.wait_ready();
    let both =
        r#"(printf "%s to %s" (lookup "v1" "ConfigMap" .Release.Namespace "web-forms").data.plain .Values.password)"#;
    let fails = format!("{{{{ fail {both} }}}}");
    let rejected =
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: bad, labels: {{a: '{{{{ {both} }}}}'}}}}}}");
    world.operator.kill();
    world.apply_secret("db", &json!({"password": NEW}));
    web.apply(&json!({"set": from_secret(), "values": {"objects": [fails]}}));
    world.operator.restart();

    web.wait_reason("RenderFailed");
    assert_nothing_tells(&world, &[OLD, NEW], 1);

    web.apply(&json!({"set": from_secret(), "values": {"objects": [rejected]}})).wait_reason("PreflightFailed");
    assert_nothing_tells(&world, &[OLD, NEW], 1);
}
