//! `certify`.

use sa_answers::{CertifyRequest, CertifySettings, certify::CertifyFolder, sa_core::Cancel};

use crate::{
    Bar, CliError, Status,
    arguments::Certify,
    output::{Form, note},
};

pub fn run(arguments: &Certify, form: Form) -> Result<Status, CliError> {
    let settings = CertifySettings::from_keys(arguments)?;
    let mut request = CertifyRequest::new(&settings)?;
    let check = |path| CertifyFolder::check(path, arguments.force, &request.files());
    let folder = arguments.out.as_deref().map(check).transpose()?;
    request.discards_counts = true;
    if let Some(folder) = &folder {
        folder.prepare(&mut request);
    }
    let answer = request.answer(&Bar::default().watch(Cancel::default()))?;

    // Each is tried even if the other fails.
    let save = |folder: CertifyFolder| folder.save(&answer);
    let saved = folder.map(save).transpose();
    form.print(&answer)?;
    if let Some(report) = saved? {
        note(&format!("report: {}", report.display()));
    }
    if let Some(shortfall) = answer.shortfall() {
        note(&shortfall);
        return Ok(Status::Failed);
    }
    Ok(Status::Success)
}
