// Package labtest runs the lab from a test.
//
// [Simulate], [Run] and [RunVirtual] each run a scenario and fail the test unless
// the verdict is a pass. The failure gives the broken promise, the numbers, what to
// try next and the command that reproduces it. The report is saved among the test's
// artifacts, which go test keeps when it is given -artifacts.
//
//	clock       your code   takes        use it for
//	Simulate    no          an instant   policies and limits
//	RunVirtual  in process  an instant   logic that waits on channels and timers
//	Run         any         real time    computation, I/O and brokers
//
// [Baseline] fails the test if a run is worse than one that was saved.
//
// To assert that a run fails, call package lab or [TryVirtual], and look at the report.
//
// [TestBus], [TestQueue] and [TestStore] check an adapter against its contract.
package labtest
