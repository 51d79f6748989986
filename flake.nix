{
  description = "A sandboxed browser for AI agents: Chromium with no network, behind a policy gateway";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs =
    { self, nixpkgs }:
    let
      eachSystem =
        make:
        nixpkgs.lib.genAttrs [ "x86_64-linux" "aarch64-linux" ] (
          system: make nixpkgs.legacyPackages.${system} self.packages.${system}
        );
    in
    {
      packages = eachSystem (
        pkgs: own: {
          default = pkgs.callPackage ./images/nix/package.nix { };
          image = pkgs.callPackage ./images/nix/image.nix { fumehood = own.default; };
        }
      );

      devShells = eachSystem (
        pkgs: own: {
          default = pkgs.mkShell {
            packages = [
              (own.default.interpreter.withPackages (_: [ own.default.libraries ]))
              pkgs.regal
              pkgs.ruff
            ]
            ++ own.default.programs;
            env = own.default.variables;
          };
        }
      );

      checks = eachSystem (
        pkgs: own: {
          package = own.default;
          policy = pkgs.runCommand "fumehood-policy" { nativeBuildInputs = [ pkgs.open-policy-agent ]; } ''
            opa test --ignore '*.yaml' ${./policies}
            touch $out
          '';
        }
      );

      nixosModules.default = import ./images/nix/module.nix self;
    };
}
