//! Where a chart comes from.

use kube::KubeSchema;
use serde::{Deserialize, Serialize};

/// The chart to release. Give exactly one of name and url.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("has(self.name) != has(self.url)").message("give exactly one of name and url"),
    validation = Rule::new("has(self.name) == has(self.version)")
        .message("name and version go together; version \"*\" follows the newest stable chart"),
    validation = Rule::new("has(self.name) == has(self.repository)").message("name and repository go together"),
)]
pub struct ChartRef {
    /// Address of the Helm repository that holds the chart, such as https://charts.example.com.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), pattern(r"^https?://\S+$"))]
    pub repository: Option<String>,
    /// Name of the chart in the repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    /// An exact version, or a range in Helm's syntax such as "~> 1.4.0". "*" follows the newest stable version.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub version: Option<String>,
    /// Address of a packaged chart, such as https://charts.example.com/web-1.4.2.tgz.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), pattern(r"^https?://\S+$"))]
    pub url: Option<String>,
}
