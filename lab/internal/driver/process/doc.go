// Package process runs a user's command as a group of processes that can be signalled
// together, and that does not outlive this one.
//
// The command writes to a terminal, because most languages buffer any other output, and
// SIGKILL would then lose lines that the program had already printed.
package process
