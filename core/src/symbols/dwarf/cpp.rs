//! Spells a C++ function as the demangler would, from its entry alone.
//!
//! gcc gives no linkage name to what has internal linkage: static functions, anonymous namespaces,
//! lambdas, and every template instantiated with one of those.

use std::cell::Cell;

use gimli::AttributeValue;
use rustc_hash::FxHashSet;

use super::units::{Entry, is_class};
use crate::binary::MAX_NAME;
use crate::profile::FunctionName;
use crate::symbols::function_name;

/// Types can refer to each other without end, so spelling one name visits at most this many entries,
/// nested at most this deep.
const MAX_STEPS: u32 = 2000;
const MAX_DEPTH: u32 = 48;

/// Type units are not read, so their types go by their signatures, which still tell overloads apart.
const IN_TYPE_UNIT: &str = "{type ";

/// gcc's words for a type, and the demangler's. Longer ones come first.
const TYPE_NAMES: [(&str, &str); 7] = [
    ("long long unsigned int", "unsigned long long"),
    ("long unsigned int", "unsigned long"),
    ("short unsigned int", "unsigned short"),
    ("__int128 unsigned", "unsigned __int128"),
    ("long long int", "long long"),
    ("long int", "long"),
    ("short int", "short"),
];

pub fn name(function: &Entry) -> Option<FunctionName> {
    Speller { steps: Cell::new(0), depth: Cell::new(0) }.function(function)
}

struct Speller {
    steps: Cell<u32>,
    depth: Cell<u32>,
}

impl Speller {
    fn step(&self, spell: impl FnOnce() -> Option<String>) -> Option<String> {
        self.steps.update(|steps| steps + 1);
        if self.steps.get() > MAX_STEPS || self.depth.get() > MAX_DEPTH {
            return None;
        }
        self.depth.update(|depth| depth + 1);
        let text = spell().filter(|text| text.len() <= MAX_NAME);
        self.depth.update(|depth| depth - 1);
        text
    }

    fn function(&self, function: &Entry) -> Option<FunctionName> {
        let origins = Vec::from_iter(function.origins());
        let declaration = origins.last()?;
        let name = self.qualified(declaration)?;
        // `main` and `extern "C"` functions are not mangled.
        let is_unmangled = declaration.value(gimli::DW_AT_external).is_some() && !name.contains([':', '<']);
        // With type units, a method's declaration lacks them.
        let mut lists = origins.iter().rev().map(|origin| children(origin, is_parameter));
        let parameters = lists.find(|list| !list.is_empty()).unwrap_or_default();
        let types = self.parameter_types(&parameters).filter(|_| !is_unmangled);
        let signature = types.map(|(list, qualifier)| format!("{name}({}){qualifier}", list.join(", ")));
        Some(FunctionName::Known { name, signature })
    }

    /// The name of a function, type or namespace with those of the scopes around it.
    fn qualified(&self, entry: &Entry) -> Option<String> {
        self.step(|| {
            let declaration = entry.origins().last()?;
            let own = self.unqualified(entry, &declaration)?;
            let Some(scope) = declaration.scope() else { return Some(own) };
            Some(format!("{}::{own}", self.prefix(&scope)?))
        })
    }

    fn prefix(&self, scope: &Entry) -> Option<String> {
        if scope.tag() != gimli::DW_TAG_subprogram {
            return self.qualified(scope);
        }
        let linkage = scope.origins().find_map(|origin| origin.text(gimli::DW_AT_linkage_name));
        match linkage.as_deref().map(function_name).or_else(|| self.function(scope))? {
            FunctionName::Known { name, signature } => Some(signature.unwrap_or(name)),
            FunctionName::Unknown { .. } => None,
        }
    }

    fn unqualified(&self, entry: &Entry, declaration: &Entry) -> Option<String> {
        match declaration.text(gimli::DW_AT_name).filter(|name| !name.starts_with("<lambda")) {
            Some(name) => Some(self.with_arguments(entry, &name).unwrap_or_else(|| respell_types(name))),
            None if entry.tag() == gimli::DW_TAG_namespace => Some("(anonymous namespace)".into()),
            None if let Some(unread) = in_type_unit(entry, gimli::DW_AT_signature) => Some(unread),
            None if is_class(entry.tag()) => self.unnamed_class(entry),
            None => Some("{unnamed type}".into()),
        }
    }

    /// Spells a template's arguments anew, because gcc's text for them is not the demangler's.
    fn with_arguments(&self, entry: &Entry, name: &str) -> Option<String> {
        let after_operator = name.strip_prefix("operator").map_or(name, |rest| rest.trim_start_matches('<'));
        let stem = &name[..name.len() - after_operator.len() + after_operator.find('<')?];
        let mut arguments = entry.origins().map(|origin| children(&origin, is_argument));
        let arguments = arguments.find(|arguments| !arguments.is_empty())?;
        let list = arguments.iter().map(|argument| self.argument(argument)).collect::<Option<Vec<_>>>()?;
        let list = list.join(", ");
        // gcc's text names such a type, but is the same for all of a function's lambdas.
        if list.contains(IN_TYPE_UNIT) && !name.contains("<lambda") {
            return None;
        }
        Some(format!("{stem}<{list}{}>", if list.ends_with('>') { " " } else { "" }))
    }

    fn argument(&self, argument: &Entry) -> Option<String> {
        if argument.tag() == gimli::DW_TAG_template_type_parameter {
            return self.type_of(argument);
        }
        let value = argument.value(gimli::DW_AT_const_value)?;
        let value = value.udata_value().map(i128::from).or_else(|| value.sdata_value().map(i128::from))?;
        Some(match self.type_of(argument)?.as_str() {
            "bool" => (value != 0).to_string(),
            "int" => value.to_string(),
            other => format!("({other}){value}"),
        })
    }

    /// A lambda is numbered by its place among those of its function, and so is any other unnamed class.
    fn unnamed_class(&self, class: &Entry) -> Option<String> {
        let call = call_operator(class);
        let place = |class: &Entry| {
            (class.number(gimli::DW_AT_decl_line), class.number(gimli::DW_AT_decl_column), class.key())
        };
        let is_earlier = |other: &Entry| {
            let is_unnamed = other.text(gimli::DW_AT_name).is_none_or(|name| name.starts_with("<lambda"));
            is_class(other.tag())
                && is_unnamed
                && place(other) < place(class)
                && call_operator(other).is_some() == call.is_some()
        };
        let number = 1 + class.scope().map_or(0, |scope| scope.inner_scopes().filter(is_earlier).count());
        Some(match call {
            Some(call) => format!("{{lambda({})#{number}}}", self.lambda_parameters(&call)?),
            None => format!("{{unnamed type#{number}}}"),
        })
    }

    /// The entry has the types of one call, so `auto` is put back where a parameter is of its type.
    fn lambda_parameters(&self, call: &Entry) -> Option<String> {
        let is_auto =
            |argument: &Entry| argument.text(gimli::DW_AT_name).is_some_and(|it| it.starts_with("auto:"));
        let autos = children(call, is_auto).into_iter().map(|auto| self.type_of(&auto));
        let mut autos = autos.collect::<Option<Vec<_>>>()?.into_iter().zip(1..).peekable();
        let mut list = self.parameter_types(&children(call, is_parameter))?.0;
        for parameter in &mut list {
            if let Some((deduced, number)) = autos.next_if(|(deduced, _)| is_of_type(parameter, deduced)) {
                // Only `auto&&` stands for a reference.
                let rest = if deduced.ends_with('&') { "&&" } else { &parameter[deduced.len()..] };
                *parameter = format!("auto:{number}{rest}");
            }
        }
        Some(list.join(", "))
    }

    /// What stands within a function's parentheses, and what follows them.
    fn parameters(&self, function: &Entry) -> Option<(String, &'static str)> {
        let (list, qualifier) = self.parameter_types(&children(function, is_parameter))?;
        Some((list.join(", "), qualifier))
    }

    fn parameter_types(&self, parameters: &[Entry]) -> Option<(Vec<String>, &'static str)> {
        let (mut list, mut qualifier) = (Vec::new(), "");
        for parameter in parameters {
            let mut types =
                std::iter::successors(parameter.follow(gimli::DW_AT_type), |t| t.follow(gimli::DW_AT_type));
            if parameter.tag() == gimli::DW_TAG_unspecified_parameters {
                list.push("...".into());
            } else if parameter.value(gimli::DW_AT_artificial).is_none() {
                // A parameter's own constness is no part of the function's type.
                list.push(self.type_of(parameter)?.trim_end_matches(" const").to_owned());
            } else if types.by_ref().take(2).any(|this| this.tag() == gimli::DW_TAG_pointer_type)
                && types.next().is_some_and(|object| object.tag() == gimli::DW_TAG_const_type)
            {
                qualifier = " const";
            }
        }
        Some((list, qualifier))
    }

    fn type_of(&self, owner: &Entry) -> Option<String> {
        if owner.value(gimli::DW_AT_type).is_none() {
            return Some("void".into());
        }
        self.step(|| {
            let Some(own) = owner.follow(gimli::DW_AT_type) else {
                return in_type_unit(owner, gimli::DW_AT_type);
            };
            let suffix = match own.tag() {
                gimli::DW_TAG_typedef | gimli::DW_TAG_restrict_type => "",
                gimli::DW_TAG_const_type => " const",
                gimli::DW_TAG_volatile_type => " volatile",
                gimli::DW_TAG_pointer_type => "*",
                gimli::DW_TAG_reference_type => "&",
                gimli::DW_TAG_rvalue_reference_type => "&&",
                gimli::DW_TAG_array_type => return Some(format!("{} {}", self.type_of(&own)?, bounds(&own))),
                gimli::DW_TAG_subroutine_type => {
                    return Some(format!("{} ({})", self.type_of(&own)?, self.parameters(&own)?.0));
                }
                gimli::DW_TAG_ptr_to_member_type => {
                    let class = self.qualified(&own.follow(gimli::DW_AT_containing_type)?)?;
                    return self.declared(&own, &format!("{class}::*"));
                }
                gimli::DW_TAG_base_type => return own.text(gimli::DW_AT_name).map(respell_types),
                _ => return self.qualified(&own),
            };
            // An unnamed structure goes by the name of its typedef.
            let names_target = own.tag() == gimli::DW_TAG_typedef
                && own.follow(gimli::DW_AT_type).is_some_and(|t| is_plain_unnamed(&t));
            if names_target { self.qualified(&own) } else { self.declared(&own, suffix) }
        })
    }

    /// The type that `owner` modifies, with the modifier in its place.
    fn declared(&self, owner: &Entry, modifier: &str) -> Option<String> {
        match owner.follow(gimli::DW_AT_type) {
            Some(target) if target.tag() == gimli::DW_TAG_subroutine_type && !modifier.is_empty() => {
                let (list, qualifier) = self.parameters(&target)?;
                Some(format!("{} ({modifier})({list}){qualifier}", self.type_of(&target)?))
            }
            Some(target) if target.tag() == gimli::DW_TAG_array_type && modifier.ends_with(['*', '&']) => {
                Some(format!("{} ({modifier}) {}", self.type_of(&target)?, bounds(&target)))
            }
            _ if modifier.ends_with("::*") => Some(format!("{} {modifier}", self.type_of(owner)?)),
            _ => Some(self.type_of(owner)? + modifier),
        }
    }
}

/// The children that `is_wanted` picks, with packs replaced by their members.
fn children<'u, 'a>(entry: &Entry<'u, 'a>, is_wanted: impl Fn(&Entry) -> bool) -> Vec<Entry<'u, 'a>> {
    let mut names = FxHashSet::default();
    // gcc lists the template arguments of a generic lambda twice.
    let is_first = |child: &Entry| {
        let is_of_template = is_argument(child) || child.tag() == gimli::DW_TAG_GNU_template_parameter_pack;
        !is_of_template || child.text(gimli::DW_AT_name).is_none_or(|name| names.insert(name))
    };
    let unpacked = entry.children().into_iter().filter(is_first).flat_map(|child| match child.tag() {
        gimli::DW_TAG_GNU_template_parameter_pack | gimli::DW_TAG_GNU_formal_parameter_pack => {
            child.children()
        }
        _ => vec![child],
    });
    unpacked.filter(is_wanted).collect()
}

fn is_argument(child: &Entry) -> bool {
    use gimli::{DW_TAG_GNU_template_template_param as TEMPLATE, DW_TAG_template_type_parameter as TYPE};
    matches!(child.tag(), TYPE | TEMPLATE | gimli::DW_TAG_template_value_parameter)
}

fn is_parameter(child: &Entry) -> bool {
    matches!(child.tag(), gimli::DW_TAG_formal_parameter | gimli::DW_TAG_unspecified_parameters)
}

/// Whether `parameter` is that type, apart from qualifiers, pointers and references.
fn is_of_type(parameter: &str, plain: &str) -> bool {
    let is_qualifier = |word| matches!(word, "" | "const" | "volatile");
    parameter.strip_prefix(plain).is_some_and(|rest| rest.split([' ', '*', '&']).all(is_qualifier))
}

/// Such as `[3][4]`.
fn bounds(array: &Entry) -> String {
    let ranges = children(array, |child| child.tag() == gimli::DW_TAG_subrange_type);
    let length = |range: &Entry| range.number(gimli::DW_AT_upper_bound)?.checked_add(1);
    ranges.iter().map(|range| length(range).map_or("[]".into(), |length| format!("[{length}]"))).collect()
}

/// A name for the type to which an attribute refers, if that is in a type unit.
fn in_type_unit(entry: &Entry, attribute: gimli::DwAt) -> Option<String> {
    let AttributeValue::DebugTypesRef(signature) = entry.value(attribute)? else { return None };
    Some(format!("{IN_TYPE_UNIT}{:08x}}}", signature.0 >> 32))
}

fn call_operator<'u, 'a>(class: &Entry<'u, 'a>) -> Option<Entry<'u, 'a>> {
    class
        .inner_scopes()
        .find(|member| member.text(gimli::DW_AT_name).is_some_and(|n| n.starts_with("operator()")))
}

fn is_plain_unnamed(target: &Entry) -> bool {
    let is_composite = is_class(target.tag()) || target.tag() == gimli::DW_TAG_enumeration_type;
    let has_name =
        [gimli::DW_AT_name, gimli::DW_AT_signature].iter().any(|&name| target.value(name).is_some());
    is_composite && !has_name && call_operator(target).is_none()
}

fn respell_types(name: String) -> String {
    TYPE_NAMES.iter().fold(
        name,
        |name, (gcc, demangled)| if name.contains(gcc) { name.replace(gcc, demangled) } else { name },
    )
}
