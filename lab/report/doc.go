// Package report holds what a run measured, judges it, and writes it out.
//
// A [Report] is plain data. A driver fills in the measurements: figures by phase
// and subscriber, the conservation table, the evidence of what was lost, and a
// time series. [Report.Judge] then derives the checks from those alone, so a
// saved report can be judged again by [Report.Verify], and a test can hand the
// judge a run that never happened.
//
// Each [Check] is one promise with the worst value observed for it. A safety
// check counts events, and passes or fails. A timing check can also be
// inconclusive, when there are too few samples or the lab itself ran late. A
// check with nothing to judge is left out. The run's verdict is that of its
// worst check.
//
// [Report.WriteText], [Report.WriteJSON] and [Report.WriteBenchmark] only format.
package report
