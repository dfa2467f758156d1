// Package ibaddr reads and writes the device address that UCX publishes for an
// InfiniBand or RoCE port, and names the values in it: GID, subnet prefix, LID,
// FLID, P_Key, link layer, RoCE version and MTU.
//
// It accepts exactly the bytes that UCX accepts, but takes a length and never
// reads past it. [Address.Oddities] lists what UCX lets through and no healthy
// port would write.
package ibaddr
