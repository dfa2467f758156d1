package fabric

var topologyCodes = []Entry{}
