package fabric

var gkeCodes = []Entry{}
