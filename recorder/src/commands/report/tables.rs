//! Functions ranked by their cost.

use std::io;

use unspool_core::analysis::{
    Column, FunctionInfo, FunctionRow, FunctionTable, FunctionsRequest, Listing, Query,
};

use super::{Report, Sort};
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

const OWN_ROWS: usize = 5;

impl Report<'_> {
    /// In the order and number that the options ask for.
    pub fn functions(&self) -> FunctionTable {
        let sort = match self.args.sort {
            Sort::Own => Column::Own,
            Sort::Total => Column::Total,
        };
        self.heaviest(self.query.clone(), sort, self.limit())
    }

    pub fn hottest_functions(&self, text: &mut Text) -> io::Result<()> {
        let table = self.functions();
        text.heading("Hottest functions", &self.shown_of(table.count))?;
        let lists_callers = self.args.limit.is_some() || matches!(self.args.sort, Sort::Total);
        let rows = table.rows.iter().filter(|row| row.cost.own > 0 || lists_callers).map(|row| {
            let [own, own_amount] = self.weight_cells(row.cost.own);
            let [total, total_amount] = self.weight_cells(row.cost.total);
            [
                own,
                own_amount,
                total,
                total_amount,
                self.name(&row.function, self.cause_of(row.flags)),
                Cell::dim(&row.function.module),
            ]
        });
        let header = [
            ("Self", Right),
            ("", Right),
            ("Total", Right),
            ("", Right),
            ("Function", Left),
            ("Module", Left),
        ];
        text.table(header, rows)
    }

    /// Where libraries hold most of the time, as in any Rust program, says which own code spends it there.
    pub fn own_functions(&self, text: &mut Text) -> io::Result<()> {
        if self.own_code_if_most(self.query.clone()).is_some() {
            return Ok(());
        }
        let Some(rows) = self.own_code_if_most(Query { own_code: true, ..self.query.clone() }) else {
            return Ok(());
        };
        text.heading("Your functions", "with the libraries that they call, as --own-code shows them")?;
        self.weighed_functions(text, rows.iter().take(OWN_ROWS).map(|row| (&row.function, row.cost.own)))
    }

    /// A table without a header.
    pub fn weighed_functions<'f>(
        &self,
        text: &mut Text,
        functions: impl Iterator<Item = (&'f FunctionInfo, u64)>,
    ) -> io::Result<()> {
        let rows = functions.map(|(function, weight)| {
            let [share, amount] = self.weight_cells(weight);
            [share, amount, self.name(function, ""), Cell::dim(&function.module)]
        });
        text.table([("", Right), ("", Right), ("", Left), ("", Left)], rows)
    }

    /// The user's own functions, if their self time is over half of all.
    fn own_code_if_most(&self, query: Query) -> Option<Vec<FunctionRow>> {
        let mut rows = self.heaviest(query, Column::Own, usize::MAX).rows;
        rows.retain(|row| row.function.own && row.cost.own > 0);
        let weight = rows.iter().map(|row| row.cost.own).fold(0, u64::saturating_add);
        (weight > self.analysis.weight_with_code(&self.query) / 2).then_some(rows)
    }

    fn heaviest(&self, query: Query, sort: Column, count: usize) -> FunctionTable {
        let listing = Listing { query, search: Default::default(), sort, descending: true };
        self.analysis.functions(&FunctionsRequest { listing, first: 0, count })
    }
}
