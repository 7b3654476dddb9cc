//! Charts built in memory.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

#[derive(Debug, Clone)]
#[must_use]
pub struct Chart {
    /// By path below the chart's folder.
    files: BTreeMap<String, Vec<u8>>,
    modified: u64,
}

impl Chart {
    /// A chart with nothing but its Chart.yaml.
    pub fn new(name: &str, version: &str) -> Self {
        Self { files: BTreeMap::new(), modified: 0 }
            .file("Chart.yaml", "apiVersion: v2\n")
            .named(name)
            .versioned(version)
    }

    pub fn from_folder(folder: impl AsRef<Path>) -> Self {
        let mut chart = Self { files: BTreeMap::new(), modified: 0 };
        let mut folders = vec![folder.as_ref().to_owned()];
        while let Some(current) = folders.pop() {
            for entry in fs::read_dir(&current).unwrap_or_else(|error| panic!("read {}: {error}", current.display())) {
                let path = entry.expect("read the chart's folder").path();
                if path.is_dir() {
                    folders.push(path);
                } else {
                    let name = path.strip_prefix(&folder).expect("a path below the folder").to_string_lossy();
                    chart = chart.file(&name, fs::read(&path).expect("read a file of the chart"));
                }
            }
        }
        chart
    }

    pub fn named(self, name: &str) -> Self {
        self.with_metadata("name", name)
    }

    pub fn versioned(self, version: &str) -> Self {
        self.with_metadata("version", version)
    }

    /// Sets a field of Chart.yaml, such as `appVersion`, `kubeVersion` or `dependencies`.
    pub fn with_metadata(self, field: &str, value: impl Into<Value>) -> Self {
        let mut metadata = self.metadata();
        metadata[field] = value.into();
        self.file("Chart.yaml", serde_saphyr::to_string(&metadata).expect("JSON can be written as YAML"))
    }

    /// Adds or replaces a file, such as `values.yaml` or `templates/job.yaml`.
    pub fn file(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.to_owned(), content.into());
        self
    }

    pub fn without(mut self, path: &str) -> Self {
        assert!(self.files.remove(path).is_some(), "the chart has no file {path}");
        self
    }

    /// Adds `chart`, unpacked, under `charts/`.
    pub fn subchart(mut self, chart: &Self) -> Self {
        let name = chart.name();
        self.files.extend(chart.files.iter().map(|(path, content)| (format!("charts/{name}/{path}"), content.clone())));
        self
    }

    /// The same files, in an archive with other bytes.
    pub fn repacked(mut self) -> Self {
        self.modified += 1;
        self
    }

    pub fn name(&self) -> String {
        self.metadata()["name"].as_str().expect("Chart.yaml has a name").to_owned()
    }

    pub fn version(&self) -> String {
        self.metadata()["version"].as_str().expect("Chart.yaml has a version").to_owned()
    }

    pub(crate) fn metadata(&self) -> Value {
        serde_saphyr::from_slice(self.files.get("Chart.yaml").expect("the chart has a Chart.yaml"))
            .expect("Chart.yaml is YAML")
    }

    /// Writes the files into `folder`, over any that are there.
    pub fn write_to(&self, folder: &Path) {
        for (path, content) in &self.files {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder)).expect("make a folder");
            fs::write(path, content).expect("write a file of the chart");
        }
    }

    /// The chart as a `.tgz`. Equal charts give equal bytes.
    pub fn archive(&self) -> Vec<u8> {
        let name = self.name();
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, content) in &self.files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(self.modified);
            archive.append_data(&mut header, format!("{name}/{path}"), content.as_slice()).expect("pack a file");
        }
        archive.into_inner().and_then(GzEncoder::finish).expect("pack the chart")
    }
}
