//! Makes a loop, unless something simpler packs the same bytes in the same order.
//!
//! A loop of one is its body, a loop whose runs touch is a run, and `4 × stride 96 { 3 × stride 32 }` is
//! `12 × stride 32`.

use crate::plan::builder::Builder;
use crate::plan::{NodeKind, Placed};

impl Builder {
    pub fn repeat(&mut self, count: u64, stride: i64, body: Placed) -> Placed {
        let shape = match self.plan[body.node].shape {
            _ if count == 1 => return body,
            NodeKind::Run { len, action } if self.plan.is_dense(stride, body.node) => {
                NodeKind::Run { len: len * count, action }
            }
            NodeKind::Loop { count: trips, stride: step, body }
                if step.checked_mul(trips as i64) == Some(stride) =>
            {
                NodeKind::Loop { count: count * trips, stride: step, body }
            }
            _ => NodeKind::Loop { count, stride, body: body.node },
        };
        self.place(body.offset, shape)
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::passes::plan_of;

    #[test]
    fn a_loop_of_one_is_its_body() {
        assert_eq!(plan_of("vector(1, 3, 100, int32)"), "run 12");
    }

    #[test]
    fn touching_trips_are_one_run() {
        assert_eq!(plan_of("subarray([4, 5, 6], [2, 5, 6], [1, 0, 0], c, float64)"), "at 240: run 480");
    }

    #[test]
    fn strides_that_nest_merge() {
        assert_eq!(plan_of("hvector(4, 1, 96, hvector(3, 1, 32, float64))"), "loop 12 stride 32 { run 8 }");
    }

    #[test]
    fn strides_that_do_not_nest_stay_apart() {
        let plan = plan_of("hvector(4, 1, 100, hvector(3, 1, 32, float64))");
        assert_eq!(plan, "loop 4 stride 100 { loop 3 stride 32 { run 8 } }");
    }

    #[test]
    fn a_descending_loop_is_not_a_run() {
        assert_eq!(plan_of("vector(4, 1, -1, int32)"), "loop 4 stride -4 { run 4 }");
    }

    #[test]
    fn a_huge_loop_costs_no_more_than_a_small_one() {
        assert_eq!(plan_of("vector(1099511627776, 1, 2, float64)"), "loop 1099511627776 stride 16 { run 8 }");
    }
}
