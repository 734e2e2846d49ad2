//! Binds a plan and runs it. If its input turns out not to be what its start had promised, all of that is looked at, and the plan is
//! bound and run again.

use std::sync::Arc;

use super::bind::{Binder, Inputs};
use super::replay::Recorder;
use super::run::Run;
use super::write::Destination;
use crate::base::error::Assumed;
use crate::io::output::Sent;
use crate::{Config, ErrorKind, Result};

/// Calls `bind` for the draft and then for the plan itself, whose result goes `to` a destination, and gives that to `run`.
pub(crate) fn attempt<T, R>(
    config: &Config,
    to: &Destination,
    bind: impl Fn(&mut Binder<'_>) -> Result<T>,
    run: impl Fn(T, &Run) -> Result<R>,
) -> Result<R> {
    let sent = Arc::new(Sent::default());
    let mut inputs = Inputs::new(Recorder::new(config, sent.clone()));
    let mut prescan = Binder::draft(config, &mut inputs, &bind)?;
    let (answers, mut first_error) = (config.answers(), None);
    loop {
        prescan = prescan.agreed(config)?;
        let (has_several_headers, has_arrow) = (inputs.has_several_headers, inputs.has_arrow);
        let recorder = inputs.recorder.clone();
        recorder.keep_all(true);
        let bound =
            Binder::bind(config, (&mut inputs, prescan), to, sent.clone(), &bind).map_err(|error| match error.kind() {
                // A later file may have the column.
                ErrorKind::Usage if has_several_headers && !prescan.headers => error.assuming(Assumed::Headers),
                _ => error,
            });
        let outcome = bound.and_then(|(bound, plan)| {
            if has_arrow {
                plan.columns.refuse_guesses()?;
                sent.make_final();
            }
            recorder.keep_all(plan.columns.has_guesses());
            run(bound, &plan)
        });
        match outcome {
            Err(error) if sent.was_contradicted() => return Err(first_error.unwrap_or(error)),
            Err(error) if prescan.after(&error) != prescan && recorder.is_whole() && !sent.is_final() => {
                (prescan, first_error) = (prescan.after(&error), Some(error));
                config.start_again(answers);
            }
            outcome => return outcome,
        }
    }
}
