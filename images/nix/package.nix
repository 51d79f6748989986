{
  lib,
  bubblewrap,
  callPackage,
  chromium,
  dejavu_fonts,
  liberation_ttf,
  makeFontsConf,
  makeWrapper,
  nodejs_26,
  noto-fonts-color-emoji,
  nss,
  open-policy-agent,
  pkgs,
  runCommand,
  wqy_microhei,
}:
let
  inherit ((lib.importTOML ../../pyproject.toml).project) version description;
  interpreter = pkgs."python${lib.replaceStrings [ "." ] [ "" ] (lib.fileContents ../../.python-version)}";
  libraries = callPackage ./libraries.nix { inherit interpreter; };
  module = interpreter.pkgs.buildPythonPackage {
    pname = "fumehood";
    inherit version;
    pyproject = true;
    src = ../..;
    build-system = [ interpreter.pkgs.hatchling ];
    dependencies = [ libraries ];
    pythonImportsCheck = [
      "appliance.cli.main"
      "proxy_addons.request.enforcement"
    ];
  };
  # The gateway starts its proxy with `sys.executable`, so the interpreter itself must see the packages.
  python = interpreter.withPackages (_: [ module ]);
  programs = [
    bubblewrap
    chromium
    nss.tools
    open-policy-agent
  ];
  variables = {
    PLAYWRIGHT_NODEJS_PATH = lib.getExe nodejs_26;
    FONTCONFIG_FILE = toString (makeFontsConf {
      fontDirectories = [
        dejavu_fonts
        liberation_ttf
        noto-fonts-color-emoji
        wqy_microhei
      ];
    });
  };
in
runCommand "fumehood-${version}"
  {
    nativeBuildInputs = [ makeWrapper ];
    passthru = {
      inherit
        interpreter
        libraries
        programs
        python
        variables
        ;
    };
    meta = {
      inherit description;
      mainProgram = "fumehood";
      platforms = lib.platforms.linux;
    };
  }
  ''
    makeWrapper ${python}/bin/python $out/bin/fumehood \
      --add-flags "-P -m appliance" \
      --prefix PATH : ${lib.makeBinPath programs} \
      --set PLAYWRIGHT_NODEJS_PATH ${variables.PLAYWRIGHT_NODEJS_PATH} \
      --set FONTCONFIG_FILE ${variables.FONTCONFIG_FILE}
  ''
