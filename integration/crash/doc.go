// Package crash tests four promises against crashes, power loss, faults and overload: an
// acknowledged mutation survives, a worker is released at most once, a slot is not reused
// while an earlier writer may live, and what cannot be proved is uncertain.
package crash
