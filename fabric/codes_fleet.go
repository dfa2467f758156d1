package fabric

var fleetCodes = []Entry{}
