//! Why a function has no source or no assembly to show, and whether a file would change that.

use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::functions::FunctionRequest;
use crate::analysis::diagnosis::{Audience, LineTables, remedies};
use crate::events::ModuleKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum CodeForm {
    Source,
    Assembly,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct AbsenceRequest {
    #[serde(flatten)]
    pub subject: FunctionRequest,
    pub form: CodeForm,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Absence {
    /// The cause, and the remedy if there is one.
    pub reason: String,
    /// A binary or a debug file would help.
    pub wants_file: bool,
}

impl Analysis {
    /// Whether the query leaves the function in any sample, of the profile or of its baseline.
    pub fn shows(&self, FunctionRequest { query, function }: &FunctionRequest) -> bool {
        let found = self.catalog.resolve(function);
        [self.main.weighed(query)].into_iter().chain(self.weighed_baseline(query)).any(|weighed| {
            let tallies = weighed.functions(self.catalog.len());
            found.iter().any(|function| tallies[function.index()].total.samples > 0)
        })
    }

    /// For a function of which `source` or `assembly` gave nothing.
    pub fn absence(&self, AbsenceRequest { subject, form }: &AbsenceRequest) -> Absence {
        let settled = |reason: &str| Absence { reason: reason.into(), wants_file: false };
        let profile = self.profile();
        let function = self.catalog.resolve(&subject.function).first().copied();
        if function.is_some_and(|function| self.catalog[function].module.is_empty()) {
            return settled("It stands for a group of samples, and is no function.");
        }
        if function.is_some_and(|function| self.catalog[function].library == function) {
            return settled(
                "It stands for a whole collapsed library. Only its functions have code of their own.",
            );
        }
        let Some((module, _)) = function.and_then(|function| self.heaviest_host(&subject.query, function))
        else {
            return settled("The filters leave no sample of it in this recording.");
        };
        let name = profile[module].module.base_name();
        let supply = match self.audience {
            Audience::Terminal => "Name it with --binaries PATH.",
            Audience::Page => "Drop it on this page.",
        };
        let wanted = |what: String| Absence { reason: format!("{what} {supply}"), wants_file: true };
        match (profile[module].module.kind, LineTables::of(profile, module)) {
            (ModuleKind::Kernel, _) => settled("Of the kernel, a recording has only the names."),
            (ModuleKind::Jit, _) => {
                settled("It was compiled while the program ran, and only its name was kept.")
            }
            (ModuleKind::Vdso, _) => settled("It is in the vDSO, which the kernel supplies without a file."),
            _ if profile[module].module.is_interpreted() => settled(match form {
                CodeForm::Source => "It stands for a state of the interpreter, or for code without lines.",
                CodeForm::Assembly => "It is Python, and has no machine code of its own.",
            }),
            (ModuleKind::Symbolic, _) | (_, LineTables::NeverExisted) => {
                settled("The profile has only its name, as in folded stacks.")
            }
            _ if *form == CodeForm::Assembly => {
                wanted(format!("Its code is in the very build of {name} that was recorded."))
            }
            (_, LineTables::NotBuilt(_) | LineTables::InDebugPackage) if profile[module].has_lines => {
                settled(&format!("The debug information of {name} has no lines for this function."))
            }
            (_, LineTables::InDebugPackage) => Absence {
                reason: format!(
                    "{name} comes with the distribution, which keeps its lines apart. {}",
                    remedies::of_debug_package(profile, self.audience)
                ),
                wants_file: !profile.is_final,
            },
            (_, LineTables::NotBuilt(setting)) => {
                let rebuild = format!("{name} has no line tables. If you build it, {setting}.");
                match profile.is_final {
                    true => settled(&rebuild),
                    false => wanted(format!("{rebuild} Otherwise they are in its debug file.")),
                }
            }
            _ if profile.is_final => settled(remedies::of_missing_binary(profile, self.audience)),
            _ => wanted(format!(
                "Its lines are in the very build of {name} that was recorded, or in its debug file."
            )),
        }
    }
}
