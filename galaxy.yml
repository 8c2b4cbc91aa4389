namespace: slipway
name: kubernetes
version: 0.3.0
readme: README.md
authors:
  - The Slipway contributors
description: Build and operate highly available Kubernetes clusters with kubeadm, online or air-gapped.
license:
  - GPL-3.0-or-later
tags:
  - kubernetes
  - kubeadm
  - infrastructure
  - linux
# scripts/build_ignore.py writes the rest, so that a build takes only what that lists.
build_ignore:
  ["*.backup", "*.backup.*", "*.conf", "*.kubeconfig", "*/kubeconfig", "*/adopted.yml*", "*/.*", "*.tar.gz",
   "[!.CRbdempr]*", ".", ".[!a]*", ".a", ".a[!n]*", ".an", ".an[!s]*", ".ans", ".ans[!i]*", ".ansi", ".ansi[!b]*",
   ".ansib", ".ansib[!l]*", ".ansibl", ".ansibl[!e]*", ".ansible", ".ansible[!-]*", ".ansible-", ".ansible-[!l]*",
   ".ansible-l", ".ansible-l[!i]*", ".ansible-li", ".ansible-li[!n]*", ".ansible-lin", ".ansible-lin[!t]*", "C",
   "C[!HO]*", "CH", "CH[!A]*", "CHA", "CHA[!N]*", "CHAN", "CHAN[!G]*", "CHANG", "CHANG[!E]*", "CHANGE", "CHANGE[!L]*",
   "CHANGEL", "CHANGEL[!O]*", "CHANGELO", "CHANGELO[!G]*", "CHANGELOG", "CHANGELOG[!.]*", "CHANGELOG.",
   "CHANGELOG.[!m]*", "CHANGELOG.m", "CHANGELOG.m[!d]*", "CO", "CO[!P]*", "COP", "COP[!Y]*", "COPY", "COPY[!I]*",
   "COPYI", "COPYI[!N]*", "COPYIN", "COPYIN[!G]*", "R", "R[!E]*", "RE", "RE[!A]*", "REA", "REA[!D]*", "READ",
   "READ[!M]*", "READM", "READM[!E]*", "README", "README[!.]*", "README.", "README.[!m]*", "README.m", "README.m[!d]*",
   "b", "b[!i]*", "bi", "bi[!n]*", "bin", "bin[!d]*", "bind", "bind[!e]*", "binde", "binde[!p]*", "bindep",
   "bindep[!.]*", "bindep.", "bindep.[!t]*", "bindep.t", "bindep.t[!x]*", "bindep.tx", "bindep.tx[!t]*", "r", "r[!eo]*",
   "re", "re[!q]*", "req", "req[!u]*", "requ", "requ[!i]*", "requi", "requi[!r]*", "requir", "requir[!e]*", "require",
   "require[!m]*", "requirem", "requirem[!e]*", "requireme", "requireme[!n]*", "requiremen", "requiremen[!t]*",
   "requirement", "requirement[!s]*", "requirements", "requirements[!.]*", "requirements.", "requirements.[!t]*",
   "requirements.t", "requirements.t[!x]*", "requirements.tx", "requirements.tx[!t]*", "d", "d[!o]*", "do", "do[!c]*",
   "doc", "doc[!s]*", "docs[!/]*", "e", "e[!x]*", "ex", "ex[!a]*", "exa", "exa[!m]*", "exam", "exam[!p]*", "examp",
   "examp[!l]*", "exampl", "exampl[!e]*", "example", "example[!s]*", "examples[!/]*", "m", "m[!e]*", "me", "me[!t]*",
   "met", "met[!a]*", "meta[!/]*", "p", "p[!l]*", "pl", "pl[!au]*", "pla", "pla[!y]*", "play", "play[!b]*", "playb",
   "playb[!o]*", "playbo", "playbo[!o]*", "playboo", "playboo[!k]*", "playbook", "playbook[!s]*", "playbooks[!/]*",
   "plu", "plu[!g]*", "plug", "plug[!i]*", "plugi", "plugi[!n]*", "plugin", "plugin[!s]*", "plugins[!/]*", "ro",
   "ro[!l]*", "rol", "rol[!e]*", "role", "role[!s]*", "roles[!/]*", ".ansible-lint?*", "CHANGELOG.md?*", "COPYING?*",
   "README.md?*", "bindep.txt?*", "requirements.txt?*"]
